"""Every command and its flags. Nothing that this imports may import JAX, or `--help` is slow."""

from kg_gcnr_jax.cli import actions
from kg_gcnr_jax.cli.parsing import Command, Flag

_TABLES = {
    role: Flag(role, "FILES", columns, repeats=True)
    for role, columns in {
        "interactions": "Rows of user, item, and optionally timestamp, event and rating.",
        "train": "Interactions or facts to train on, where you have split them.",
        "valid": "The part that picks settings.",
        "test": "The part that is only ever scored.",
        "kg": "Facts: head, relation, tail.",
        "links": "Rows of item, entity. Without it, the same id links them.",
        "items": "An item id, then any attribute columns.",
        "entities": "An entity id, then its name, its kind and any attribute columns.",
        "users": "A user id, then any attribute columns.",
        "social": "Rows of user, friend.",
        "names": "Rows of id, display name: of items, entities or relations.",
    }.items()
}
_K = Flag("k", "K", "The length of each list.", default=10)
_CANDIDATES = Flag("candidates", "FILE", "Rank only these ids.")
_EXPLAIN = Flag("explain", "", "Give the strongest paths behind each answer.")
_JSON = Flag("json", "", "Print one flat JSON object.")
_OUTPUT = Flag("output", "FILE", "Write a .csv, .tsv, .jsonl or .parquet file, not text.")

_WHERE = Flag("where", "CONDITION", "Rank only what meets it, as 'year>=1990'.", repeats=True)
_REASONS = Flag("reasons", "", "Give each answer one short reason, fit for a customer.")
_EVENTS = Flag("events", "LOG", "Add a server's event log: the file, or the run that has it.")
_SHAPING = (
    _K,
    _CANDIDATES,
    Flag("exclude", "FILE", "Leave out these items, or these rows of user, item."),
    _WHERE,
    Flag("boost", "CONDITION:FACTOR", "Lift or bury items, as genres=Comedy:2.", repeats=True),
    Flag("diversity", "SHARE", "From 0 to 1: how unlike one another the items are.", default=0),
    Flag("novelty", "SHARE", "From 0 to 1: how far popular items are held back.", default=0),
    _REASONS,
)
_GRAPH = Flag("graph", "FILE", "Answer on these facts, in place of the run's own.")
_FACTS = Flag("k", "K", "The number of facts to list.", default=100)
_PORT = Flag("port", "PORT", "The port to listen on; 0 for any free one.", default=8000)

_SOURCES = (
    Flag("data", "NAME_OR_PATH", "A folder with files named by role, or a public set."),
    *_TABLES.values(),
    Flag("target", "ID", "The event or relation to predict; the rest is evidence."),
)

_DEMO = Command(
    "demo",
    actions.demo,
    "Train on well-known films and simulated viewers, and recommend.",
    (
        Flag("workdir", "RUN", "Keep the model here, or reuse the one that is here."),
        Flag("serve", "", "Then serve it, with a page to try it on."),
        _PORT,
    ),
    runs=0,
)
_TRAIN = Command(
    "train",
    actions.train,
    "Train a model on your files.",
    (
        Flag("workdir", "RUN", "The folder to save the model in.", required=True),
        *_SOURCES,
        _EVENTS,
        Flag("config", "NAME_OR_PATH", "A shipped config's name, or a config file."),
        Flag("minutes", "MINUTES", "The wall-clock budget of the whole command."),
        Flag("seed", "SEED", "With no budget, the same seed gives the same model on a CPU."),
    ),
    runs=0,
    note="--config.KEY=VALUE changes one setting, as in --config.paths.width=16.",
)
_EVALUATE = Command(
    "evaluate",
    actions.evaluate,
    "Score a model on held-out rows, beside baselines.",
    (
        Flag("test", "FILE", "Score these rows, not the run's own held-out part."),
        _K,
        _CANDIDATES,
        Flag("predictions", "FILE", "Score another tool's ranked lists under the same rules."),
        Flag(
            "trust-predictions", "", "Score the lists even if they seem to have seen the answers."
        ),
        Flag("per-query", "FILE", "Write each user's or answer's result here."),
        _GRAPH,
        _JSON,
    ),
)
_COMPARE = Command(
    "compare",
    actions.compare,
    "Score two runs on the same held-out rows, and say which is better.",
    (Flag("test", "FILE", "Score these rows, not the runs' own held-out part."), _K, _JSON),
    runs=2,
)
_RECOMMEND = Command(
    "recommend",
    actions.recommend,
    "List the best items for known or new users.",
    (
        Flag("user", "ID", "For this user."),
        Flag("all", "", "For every user."),
        Flag("queries", "FILE", "For the users in this file."),
        Flag("history", "ID", "An item that they had, the newest last.", repeats=True),
        Flag("attribute", "COLUMN=VALUE", "For a new user with this attribute.", repeats=True),
        Flag("text", "WORDS", "Only items that match these words, alone or with a user."),
        Flag("new-user", "", "For a new user of whom nothing is known."),
        *_SHAPING,
        Flag("new-only", "", "Leave out the items that the user has had."),
        _EXPLAIN,
        _OUTPUT,
    ),
    one_of=(
        ("user", "history", "text"),
        ("all", "text"),
        ("queries", "text"),
        ("history", "attribute", "new-user", "text"),
    ),
)
_COMPLETE = Command(
    "complete",
    actions.complete,
    "List the likeliest entities or relations for the missing part of a fact.",
    (
        Flag("head", "ID", "The fact's head. Give two of the three, to ask for the third."),
        Flag("relation", "ID", "The fact's relation."),
        Flag("tail", "ID", "The fact's tail."),
        Flag("queries", "FILE", "Rows of head, relation, tail, each with one ?."),
        _GRAPH,
        _K,
        _CANDIDATES,
        _WHERE,
        _REASONS,
        _EXPLAIN,
        _OUTPUT,
    ),
    one_of=(("head", "relation", "tail"), ("queries",)),
)
_AUDIT = Command(
    "audit",
    actions.audit,
    "List the facts that the rest of the graph supports least.",
    (Flag("relation", "ID", "Only the facts of this relation."), _FACTS, _EXPLAIN, _OUTPUT),
)
_DISCOVER = Command(
    "discover",
    actions.discover,
    "List the likeliest missing facts of a relation, over all heads.",
    (Flag("relation", "ID", "The facts' relation.", required=True), _FACTS, _EXPLAIN, _OUTPUT),
)
_RULES = Command(
    "rules",
    actions.rules,
    "List the patterns of paths that each relation's answers rest on.",
    (
        Flag("relation", "ID", "Only for this relation."),
        Flag("k", "K", "The number of rules for each relation.", default=5),
        _OUTPUT,
    ),
)
_SCORE = Command(
    "score",
    actions.score,
    "Give the probability of each pair or fact in a file.",
    (
        Flag("pairs", "FILE", "Rows of user, item, or of head, relation, tail.", required=True),
        _EXPLAIN,
        _OUTPUT,
    ),
)
_SIMILAR = Command(
    "similar",
    actions.similar,
    "List the items that are most like one item, or like a text.",
    (
        Flag("item", "ID", "The item to compare with."),
        Flag("text", "WORDS", "The words to compare with."),
        *_SHAPING,
        _OUTPUT,
    ),
    one_of=(("item",), ("text",)),
)
_CHANGES = (
    *(_TABLES[role] for role in actions.UPDATABLE),
    Flag("remove-user", "ID", "Remove this user and their rows.", repeats=True),
    Flag("remove-item", "ID", "Remove this item and its rows.", repeats=True),
    Flag("remove-facts", "FILES", "Remove these rows of head, relation, tail.", repeats=True),
    _EVENTS,
)
_UPDATE = Command(
    "update",
    actions.update,
    "Save a copy of a model with rows added or ids removed, without training.",
    (Flag("workdir", "NEW_RUN", "The folder to save the copy in.", required=True), *_CHANGES),
    one_of=(tuple(flag.name for flag in _CHANGES),),
)
_SERVE = Command(
    "serve",
    actions.serve,
    "Answer over HTTP, take live events, and show a page to try the model on.",
    (
        Flag("host", "ADDRESS", "The address to listen on. Any but 127.0.0.1 needs a token."),
        _PORT,
        Flag("events", "LOG", "The event log. Default: RUN/events.sqlite."),
        Flag("token-file", "PATH", "Holds the token. Default: the variable KG_GCNR_TOKEN."),
    ),
)
_REPORT = Command(
    "report",
    actions.report,
    "Write one HTML page about a model and its data.",
    (Flag("output", "FILE", "The page to write. Default: RUN/report.html."),),
)
_EXPORT = Command(
    "export",
    actions.export,
    "Write vectors for a nearest-neighbour index, and the scorer for JAX.",
    (Flag("output", "DIR", "The folder to write.", required=True),),
)
_SPLIT = Command(
    "split",
    actions.split,
    "Write a run's train, valid and test rows, for another tool.",
    (Flag("output", "DIR", "The folder to write.", required=True),),
)
_SWEEP = Command(
    "sweep",
    actions.sweep,
    "Train a grid of settings, and write one table and its figures.",
    (
        Flag("grid", "NAME_OR_PATH", "A shipped sweep's name, or a sweep file.", required=True),
        Flag("workdir", "DIR", "The folder for the runs and the results.", required=True),
        *_SOURCES,
        Flag("minutes", "MINUTES", "The budget of each run."),
        Flag("seeds", "K", "The number of runs of each point.", default=1),
        Flag("on-test", "", "Score on the test part, not on the valid part."),
        Flag("jobs", "K", "The number of jobs that share the runs.", default=1),
        Flag("job", "K", "Which of those this is, from 1.", default=1),
        Flag("platform", "ID", "gpu, tpu or cpu: fail on any other."),
    ),
    runs=0,
)

_IN_ORDER = [_DEMO, _TRAIN, _EVALUATE, _COMPARE, _RECOMMEND, _COMPLETE, _SCORE, _SIMILAR]
_IN_ORDER += (_AUDIT, _DISCOVER, _RULES, _UPDATE, _SERVE, _REPORT, _EXPORT, _SPLIT, _SWEEP)
COMMANDS = {command.name: command for command in _IN_ORDER}


def overview() -> str:
    return "\n".join(
        [
            "usage: kg-gcnr COMMAND [FLAGS]\n",
            "Recommends items, completes facts, and shows the paths behind each answer.",
            "`kg-gcnr COMMAND --help` lists a command's flags.\n",
            *(f"  {command.name:<11}{command.summary}" for command in COMMANDS.values()),
        ]
    )
