"""The bodies of requests and answers. No field takes a path: many ids are always a list."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, StrictFloat, StrictInt, model_validator

MOST_BYTES = 2**20
LONGEST_LIST, LONGEST_HISTORY, MOST_QUESTIONS = 1000, 1000, 100
MOST_IDS, MOST_ROWS, MOST_CONDITIONS, MOST_FIELDS = 100_000, 1000, 50, 100
MOST_ANSWERS, MOST_WITH_REASONS, MOST_EXPLAINED = 10_000, 1000, 100
MOST_FACTS = 20_000  # Of another graph, or to audit.

Text = Annotated[str, Field(max_length=1000)]
Whole = Annotated[StrictInt, Field(ge=-(2**63), lt=2**63)]
Number = Annotated[StrictFloat, Field(allow_inf_nan=False)]
Id = Annotated[str, Field(min_length=1, max_length=1000)] | Whole
Value = Text | Whole | Number
Cell = Annotated[str, Field(max_length=100_000)] | Whole | Number | bool | list[Value] | None

Ids = Annotated[list[Id], Field(max_length=MOST_IDS)]
Pair = Annotated[list[Id], Field(min_length=2, max_length=2)]
Triple = Annotated[list[Id], Field(min_length=3, max_length=3)]
Conditions = Annotated[list[Text], Field(max_length=MOST_CONDITIONS)]
ByColumn = Annotated[dict[Text, Value | list[Value]], Field(max_length=MOST_CONDITIONS)]
Factors = Annotated[dict[Text, Number], Field(max_length=MOST_CONDITIONS)]
Share = Annotated[StrictFloat, Field(ge=0, le=1)]
Rows = Annotated[
    list[Annotated[dict[Text, Cell], Field(max_length=MOST_FIELDS)]], Field(max_length=MOST_ROWS)
]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")

    def keywords(self) -> dict[str, Any]:
        """Those that were given, for the `Model`'s method."""
        return {name: getattr(self, name) for name in sorted(self.model_fields_set)}


class _List(Body):
    k: Annotated[StrictInt, Field(ge=1, le=LONGEST_LIST)] = 10
    candidates: Ids | None = Field(None, description="Rank only these ids.")
    where: Conditions | ByColumn | Text | None = Field(None, examples=[["year>=1990"]])
    reasons: bool = Field(False, description="Adds a short reason to each answer.")


class _Shaped(_List):
    text: Text | None = Field(None, description="Only items that match these words.")
    boost: Conditions | Factors | Text | None = Field(None, examples=[["genres=Comedy:2"]])
    diversity: Share = 0.0
    novelty: Share = 0.0


class Recommend(_Shaped):
    """Ask for a `user`, for `users`, or for a new user by `history`, `attributes` or nothing."""

    user: Id | None = None
    users: Annotated[list[Id], Field(max_length=MOST_QUESTIONS)] | None = None
    history: Annotated[list[Id], Field(max_length=LONGEST_HISTORY)] | None = Field(
        None, description="Items, the newest last. With `user`, they follow that user's own."
    )
    attributes: ByColumn | None = None
    exclude: Annotated[list[Id | Pair], Field(max_length=MOST_IDS)] | None = None
    new_only: bool = Field(False, description="Leaves out the items that the user has had.")
    explain: bool = Field(False, description="Adds `explanation`, `paths` and `reason`.")

    @model_validator(mode="after")
    def _is_small_enough(self) -> Self:
        _limit(self.k * len(self.users or [self.user]), "k, times the users,", self)
        return self


class Similar(_Shaped):
    """Give an `item` or a `text`."""

    item: Id | None = None
    exclude: Ids | None = None


class Complete(_List):
    """Give any two of `head`, `relation` and `tail`, or `queries` with one `?` each."""

    head: Id | None = None
    relation: Id | None = None
    tail: Id | None = None
    queries: Annotated[list[Triple], Field(max_length=MOST_QUESTIONS)] | None = None
    graph: Annotated[list[Triple], Field(min_length=1, max_length=MOST_FACTS)] | None = Field(
        None, description="Facts to answer on, in place of the model's own."
    )
    explain: bool = False

    @model_validator(mode="after")
    def _is_small_enough(self) -> Self:
        _limit(self.k * len(self.queries or [None]), "k, times the queries,", self)
        return self


class Audit(Body):
    relation: Id | None = None
    k: Annotated[StrictInt, Field(ge=1, le=LONGEST_LIST)] = 100
    explain: bool = False

    @model_validator(mode="after")
    def _is_small_enough(self) -> Self:
        _limit(self.k, "k", self)
        return self


class Discover(Audit):
    relation: Id


class Rules(Body):
    relation: Id
    k: Annotated[StrictInt, Field(ge=1, le=MOST_EXPLAINED)] = 5


class Score(Body):
    """Rows of user and item, or of head, relation and tail: as lists, or with named fields."""

    pairs: Annotated[list[Pair | Triple | dict[Text, Id]], Field(max_length=MOST_ROWS)]
    explain: bool = False

    @model_validator(mode="after")
    def _is_small_enough(self) -> Self:
        _limit(len(self.pairs), "the number of pairs", self)
        return self


class Events(Body):
    """Rows have the fields that the columns of a file would have."""

    interactions: Rows = Field([], examples=[[{"user": "2", "item": "7"}]])
    items: Rows = []
    entities: Rows = []
    users: Rows = []
    kg: Rows = []
    links: Rows = []
    remove_facts: Rows = []
    remove_users: Annotated[list[Id], Field(max_length=MOST_ROWS)] = []
    remove_items: Annotated[list[Id], Field(max_length=MOST_ROWS)] = []


class Notes(BaseModel):
    notes: list[str]


class Reply(Notes):
    answers: list[dict[str, Any]] = Field(description="Rows with the command's columns.")
    names: dict[str, str] = Field({}, description="With `explain`: of the nodes in `paths`.")


class Match(BaseModel):
    id: str
    name: str


class Matches(BaseModel):
    matches: list[Match]


class About(BaseModel):
    task: str = Field(description="`recommend` or `complete`.")
    size: str
    relations: list[str] = Field(description="Those that `/complete` takes.")
    repeats: bool


class Health(BaseModel):
    status: str


class Problem(BaseModel):
    detail: str = Field(description="The place, the cause and the way out.")


def _limit(count: int, what: str, body: Body) -> None:
    limits = (("explain", MOST_EXPLAINED), ("reasons", MOST_WITH_REASONS))
    in_force = ((f" with {field}", most) for field, most in limits if getattr(body, field, False))
    case, most = next(in_force, ("", MOST_ANSWERS))
    if count > most:
        raise ValueError(f"{what} is {count:,}, and the limit{case} is {most:,}. Ask for fewer")
