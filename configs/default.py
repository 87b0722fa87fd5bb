"""The defaults. A setting marked "0: from the data" is chosen from the graph's size and density."""

import dataclasses

from ml_collections import ConfigDict

from kg_gcnr_jax.dataset.options import ReadOptions


def get_config() -> ConfigDict:
    config = ConfigDict()
    config.seed = 0
    config.minutes = 0.0  # The budget of the whole run. 0: none, and steps follow from the data.
    config.data = dataclasses.asdict(ReadOptions())

    # Layer 0: factors of the interactions where there are any, else ComplEx on the facts.
    config.pretrain = pretrain = ConfigDict()
    pretrain.enabled = True
    pretrain.factorise = True  # False: ComplEx on the facts when recommending too.
    pretrain.batch_size = 512
    pretrain.candidates = 1536  # A step also has room for both ends of all its facts.
    pretrain.learning_rate = 0.3
    pretrain.n3 = -1.0  # -1: from the data.
    pretrain.relation_loss = 0.25
    pretrain.steps = 0  # 0: from the data, or from the budget.
    pretrain.time_share = 0.08  # Of a budget, against the other phases.

    # The paper's encoder and its inner-product score.
    config.embedding = embedding = ConfigDict()
    embedding.enabled = True
    embedding.width = 100
    embedding.layers = 1  # Of graph convolution. 0 switches it off.
    embedding.layer_weight = 0.0  # Of each convolved layer in Eq. 2. 0: learned.
    embedding.hops = 1  # Of interest sets. 0 switches them off.
    embedding.triples = 0  # In each set; the transformer reads the first. 0: from the data.
    embedding.shortlist = 0  # Candidates that are themselves the query of Eq. 4, as printed.
    embedding.time_weight = True
    embedding.epsilon = 0.0  # Of Eq. 7. 0: learned.
    embedding.transformer = True
    embedding.prune_share = 0.0  # Of the target edges, dropped by EIP pruning.
    embedding.loss = "softmax"  # Or "binary", the paper's Eq. 10.
    embedding.hidden_share = 0.2  # Of the target edges, where it trains in rounds.
    embedding.batch_size = 0  # 0: from the data.
    embedding.candidates = 0  # 0: from the data. A step also has room for its answers.
    embedding.sample_above = 64_000  # Nodes plus an eighth of the edges: too many for rounds.
    embedding.learning_rate = 0.002  # 0 leaves it as pre-training did.
    embedding.dropout = -1.0  # -1: from the data.
    embedding.n3 = -1.0  # -1: from the data.
    embedding.steps = 0
    embedding.time_share = 0.0  # 0: from the data.

    # The path score.
    config.paths = paths = ConfigDict()
    paths.enabled = True
    paths.width = 32
    paths.layers = 0  # 0: from the data.
    paths.nodes = 0  # Of each query's subgraph. 0: from the data.
    paths.edges = 0  # 0: from the data.
    paths.walk_steps = 0  # 0: from the data.
    paths.walk_edges = 0  # The most that one step of the walk crosses. 0: from the data.
    paths.hidden_share = 0.0  # 0: from the data.
    paths.batch_size = 16
    paths.learning_rate = 0.005
    paths.steps = 0
    paths.time_share = 0.7

    config.mix = mix = ConfigDict()
    mix.enabled = True  # False: the two scores count equally.
    mix.questions = 8192  # Of validation, at most, to fit the mix and the calibration on.

    config.checks = checks = ConfigDict()
    checks.per_phase = 8
    checks.patience = 3  # Checks without a new best, after which a phase cools down and ends.
    checks.questions = 0  # Of validation, at most, in each check. 0: from the budget.

    # Neither of these changes the model, so a run may go on with other values.
    config.checkpoints = checkpoints = ConfigDict()
    checkpoints.seconds = 0.0  # Between two. 0: from how long one takes to write.

    config.devices = devices = ConfigDict()
    devices.platform = ""  # "gpu", "tpu" or "cpu": fail on any other. Empty: the best one found.
    devices.split_table = False  # Split the node table and its optimiser state by rows.
    devices.distributed = False  # Train on several hosts, through `jax.distributed`.
    devices.coordinator = ""  # HOST:PORT of host 0. Empty: Slurm or the TPU gives these three.
    devices.hosts = 0
    devices.host = 0
    devices.timeout = 100  # Seconds of silence, after which a host counts as lost.
    return config.lock()
