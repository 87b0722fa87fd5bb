"""The arrays that the host hands to the networks. Each field is a NumPy or a JAX array."""

from typing import Any, NamedTuple

import jraph


class Queries(NamedTuple):
    """What the embedding score knows of a batch of `(head, relation, ?)`.

    Triple `i` of a hop starts at the tail of triple `i` of the hop before, or at the head.
    """

    heads: Any  # [query]
    relations: Any  # [query]
    degrees: Any  # [query]: the head's number of edges.
    set_relations: Any  # [query, hop, triple]
    set_tails: Any
    set_mask: Any
    ages: Any  # [query, triple]: of the first hop's edges, the fraction in Eq. 7.


class Histories(NamedTuple):
    """`Queries` in rows, where the questions of a row share its interest sets."""

    heads: Any  # [row, question]
    relations: Any
    degrees: Any
    set_relations: Any  # [row, hop, triple]
    set_tails: Any
    set_mask: Any
    ages: Any  # [row, question, triple]
    visible: Any  # [row, question, triple]: the chains of triples that a question may read.

    @classmethod
    def of(cls, queries: Queries) -> "Histories":
        """A row for each query."""
        heads, relations, degrees, *sets, ages = queries
        visible = queries.set_mask.any(1)[:, None]
        alone = (part[:, None] for part in (heads, relations, degrees))
        return cls(*alone, *sets, ages[:, None], visible)  # type: ignore[call-arg]

    def queries(self) -> Queries:
        """Each question with its own copy of the sets."""
        count, triples = self.visible.shape[1:]
        relations, tails, mask = (part.repeat(count, 0) for part in self[3:6])
        mask &= self.visible.reshape(-1, 1, triples)
        asked = (part.ravel() for part in self[:3])
        return Queries(*asked, relations, tails, mask, self.ages.reshape(-1, triples))  # type: ignore[call-arg]


class FactColumns(NamedTuple):
    """What the first columns of `SubgraphNodes.facts` say of a node."""

    is_head: int
    degree: int
    times_answered: int  # How often it answers the asked relation.
    times_asked: int  # How often it has that relation itself.
    is_known_answer: int  # The next two describe that edge from the head.
    time_weight: int
    lag: int
    newcomer_odds: int


FACT_COLUMNS = FactColumns(*range(len(FactColumns._fields)))


class SubgraphNodes(NamedTuple):
    """The `nodes` of a subgraph. Node 0 is the head."""

    rows: Any  # [node]: rows of the whole graph, -1 for padding.
    answerable: Any  # [node]: a candidate that the head lacks, or any if items repeat.
    walks: Any  # [node, step * weighting]: the mass that the walk brought.
    facts: Any  # [node, fact]: `FACT_COLUMNS`, then any features of the head's repeats of it.
    profiles: Any  # [node, dim]


class Neighbourhood(NamedTuple):
    """Some nodes, with estimates of the two means that a convolution takes over their neighbours.

    A neighbour without a learned row stands for the mean of its own neighbours' rows, so one of
    those is drawn in its place. A *place* is one among the rows of the table that a step trains.
    """

    places: Any  # [node]
    learned: Any  # [node]
    descriptors: Any  # [node, neighbour]: places of neighbours that are never answers.
    descriptor_shares: Any
    drawn: Any  # [node, neighbour]: rows of the whole table, which get no gradient.
    direct: Any  # [node, neighbour]: the share of a neighbour's own row.
    relayed: Any  # [node, neighbour]: the share of a row that stands in for a neighbour.


class Heads(NamedTuple):
    """Each question convolves its head anew, over the edges that it may see."""

    places: Any  # [row, question]
    learned: Any  # [row, question]
    rest: Any  # [row, edge]: places of neighbours that are not in the row.
    rest_counts: Any  # [row, question, edge]: how many of the head's edges each stands for.


class Sample(NamedTuple):
    """A training step's part of the graph. Its nodes begin with the candidates.

    They end with each question's answer, as it would be without the edge that is asked for.
    """

    around: Neighbourhood
    heads: Heads
    histories: Histories  # In the numbers of those nodes. A head that is none of them is -1.
    labels: Any  # [question, candidate]
    known: Any


class Batch(NamedTuple):
    """All that scoring needs to know of some questions, besides the node vectors."""

    queries: Queries
    subgraphs: jraph.GraphsTuple | None  # None without the path score.
    counts: Any  # [query, candidate]: how often each candidate answers the relation.
    known: Any  # [query, candidate]: whether the graph holds this answer, so that it is closed.
    owned: Any = None  # [query, candidate]: where items repeat, the head's fading count of each.
    newcomer_odds: Any = None  # [query, candidate]: of answering the relation for a first time.
    trends: Any = None  # [query, candidate]: with times, the log of one plus its recent rows.
    content: Any = None  # By name, [query, candidate]: likenesses, in units of a faint one.
    walk: Any = None  # [query, candidate]: when recommending, the walk's mass in such units.
    stands_for: Any = None  # [query, candidate]: on a shortlist, how many each one represents.


class Inputs(NamedTuple):
    graph: jraph.GraphsTuple  # The whole graph, plain or prepared.
    learned: Any  # [node]: the nodes whose row of the table was trained.
    batch: Batch
