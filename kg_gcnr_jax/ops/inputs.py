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
    those is drawn in its place. Only the nodes and the heads' histories get a gradient.
    """

    rows: Any  # [row]: the distinct nodes that the step trains, padded with numbers past the last.
    places: Any  # [node]: in `rows`.
    learned: Any  # [node]
    drawn: Any  # [node, neighbour]: rows of the whole table, wherever a weight is above 0.
    direct: Any  # [node, neighbour]: the weight of a neighbour's own row.
    relayed: Any  # [node, neighbour]: the weight of a row that stands in for a neighbour.
    senders: Any  # [edge]: the heads' histories, from places in `rows` to nodes.
    receivers: Any
    shares: Any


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


class Inputs(NamedTuple):
    graph: jraph.GraphsTuple  # The whole graph, plain or prepared.
    learned: Any  # [node]: the nodes whose row of the table was trained.
    batch: Batch
