"""Every constant of the default method that is not in `Settings`, each with its reason.

``book/manual/4-method.md`` gives the equations that use them, and ``make bench-ablation`` measures
the effect of each step.
"""

# The number of programs in the counts (pp/structure.py)
SPECTRUM_GENES = 3000
"""Number of most overdispersed genes in the decomposition; further genes add only noise."""
INITIAL_AXIS_COUNT = 50
"""Initial number of computed axes. It doubles while all are significantly above the noise."""
MAX_AXES = 254
"""Maximum number of axes. It gives 255 topics, which is the limit of the kernel."""
NOISE_MARGIN = 1.02
"""Multiple of the Marchenko-Pastur edge that noise reaches, because counts are not Gaussian."""
SIGNIFICANCE_MARGIN = 1.1
"""``k="auto"`` is at most one plus the number of axes above this multiple of the edge."""
STRONG_MARGIN = 1.4
"""``k="auto"`` is at least one plus the number of axes above this multiple of the edge, so that
programs with a small but significant effect are retained."""

# The training matrix (pp/gene_weighting.py, consensus/corpus.py)
N_NEIGHBOURS = 9
"""Neighbours per cell. With the cell they are ten, about the smallest detectable population."""
AXIS_WEIGHT_EXPONENT = 20
"""In gene selection, an axis has the weight 1 - (NOISE_MARGIN / strength) ** this exponent: 0.78
at `SIGNIFICANCE_MARGIN`. A lower exponent underweights the markers of a rare population."""
MIN_SIGNAL_Z_SCORE = 3
"""Minimum explained variance of a training gene, in null standard deviations above 0. Many noisy
genes would mask a rare population."""
MIN_TRAINING_GENES = 20
"""The `MIN_SIGNAL_Z_SCORE` filter is skipped if fewer genes than this pass it."""
RARE_GENE_POWER = 0.25
"""Genes are ranked with the factor mean ** -RARE_GENE_POWER, to include markers of rare types."""
SHALLOW_DEPTH_FRACTION = 0.5
"""A cell below this fraction of the median depth is downweighted, because it is mostly noise."""
MIN_CELL_TOTAL = 150
"""Minimum total to which the mean cell is scaled. With few training genes, the priors would
otherwise outweigh the counts, and a rare topic would become a duplicate of a common one."""
BULK_COUNT_THRESHOLD = 10
"""Typical count above which the priors are weakened, as in bulk samples. The priors would otherwise
smooth out the small differences between such samples."""
MAX_BULK_FACTOR = 200
"""Maximum factor by which the priors are weakened above `BULK_COUNT_THRESHOLD`."""
WORST_FIT_FRACTION = 0.05
"""Fraction of a subsample that is reserved for the cells that a preliminary model fits worst."""
DEPTH_BINS = 10
"""Number of depth bins that contribute equally to those cells. A poor fit is more detectable at a
higher depth."""

# One run (lda/)
SEED_CELL_WEIGHT = 0.8
"""Weight of a topic's seed cells in its initial profile. The mean cell has the remaining weight, so
that no gene is zero."""
SEED_CANDIDATE_RANGE = (400, 4000)
"""Minimum and maximum number of candidate seed cells in `LDA`; within this range, one batch."""
N_BATCHES = 12
"""Number of minibatch updates per pass."""
BATCH_CELLS = (16, 2000)
"""Minimum and maximum minibatch size. Smaller batches are noisy, and larger batches are slow."""

# The consensus (consensus/)
DEFAULT_RUNS = 20
"""Default ``n_runs``. Time is linear in it, and more runs seldom change the topics."""
SUBSAMPLE_FRACTION = 0.8
"""Fraction of the cells in each run. With 0.5, populations of a dozen cells are not detected."""
SURPLUS_TOPICS = 5
"""Number of topics in a run beyond those that the axes support. Without them, whether a weak topic
is among the candidates depends on the seed."""
MAX_RUN_TOPIC_FACTOR = 2
"""A run has at most this multiple of K + 1 topics, plus `SURPLUS_TOPICS`. More only add time."""
PRUNED_FRACTION = 0.125
"""Fraction of the topics, at least one, removed per pruning step. The total time is linear in K."""
MOMENTUM = 0.9
"""Fraction of each pass's update that is added to the next. It accelerates convergence."""
FINAL_CONVERGENCE = 0.003, 300
"""The tolerance and the maximum number of passes of the final solution. With a higher tolerance,
the topics still depend on the runs that initialised them."""
PRUNING_CONVERGENCE = 0.01, 60
"""The tolerance and the maximum number of passes above the final K. Those solutions only determine
the order of removal."""
DUPLICATE_CORRELATION_THRESHOLD = 0.95
"""Two topics whose participation correlates above this are duplicates, and one is removed."""
MIN_IMPORTANCE = 0.015
"""``k="auto"`` removes topics below this distinctness times prominence. Weaker topics are parts of
a continuum, which another sample divides in another way."""
PEAK_CELLS = 20
"""Number of top cells whose mean is a topic's peak. Smaller populations are pruned earlier."""
REPLICATION_SPLITS = 2
"""Number of splits of the cells into halves over which replication is averaged."""
RUNS_PER_HALF = 2
"""Number of runs in each half of a split."""
HALF_CONVERGENCE = 0.01, 20
"""The tolerance and the maximum number of passes between two pruning steps of a half."""
MIN_DONORS_FOR_REPLICATION = 6
"""Minimum number of donors for a split by donor, so that each half has at least three."""
REFIT_PULL = 0.05
"""Maximum ``pull`` of the final refit under `INFERENCE_DOC_TOPIC_PRIOR`, which removes the counts
of unrelated cells from a rare topic."""
REFIT_PASSES = 50
"""Number of passes of the final refit. With more passes, the topics drift."""
BASELINE_CELL_FRACTION = 0.05
"""Fraction of the cells in which a topic is assumed to be absent."""
MAX_BASELINE_EXCESS = 0.1
"""Maximum amount by which a topic's baseline may exceed its median in the ten lowest cells. If
nearly all cells have a topic, only a rare population shows its true baseline."""
INFERENCE_DOC_TOPIC_PRIOR = 0.5
"""Dirichlet prior for inferring participation, with which variational Bayes is close to maximum
likelihood. Participation is then a fraction of the cell's counts."""
SUPPORT_CORRELATION_THRESHOLD = 0.7
"""Minimum correlation of participation at which a run supports a topic; it explains half of the
variance. It affects the reported support, and no topic."""
MIN_SUPPORT = 0.5
"""A topic that less than this fraction of the runs support is marked as uncertain."""
PROGRAM_CORRELATION_THRESHOLD = 0.2
"""Topics whose square-root participation correlates above this are reported as one program."""

# Goodness of fit of a cell (pp/misfit.py, model/placement.py)
CELL_PROFILE_WEIGHT = 0.1
"""Weight of a cell's leave-one-out profile, mixed with the model, in predicting each count."""
UNIFORM_SMOOTHING_WEIGHT = 0.01
"""Weight of a uniform distribution over genes in a cell's expected counts, so that none is 0."""

# Batches (pp/batches.py)
BATCH_PRIOR_COUNTS = 10.0
"""Pseudocount that shrinks the batch factors of rarely detected genes towards 1."""
ALIGNMENT_CLIP_DEVIATIONS = 2.0
"""Log factors are clipped to this many robust standard deviations while cells are aligned."""
OUTLIER_DEVIATIONS = 3.0
"""A log factor beyond this many robust standard deviations is too large for a batch effect."""
RESPONSE_VARIANCE_FRACTION = 0.5
"""A pattern that batches share is not corrected at all if the genes beyond `OUTLIER_DEVIATIONS`
account for this fraction of its variance."""
MIN_BATCHES_FOR_REPLICATION = 4
"""Minimum number of batches with which each of two conditions can have two replicates."""
MAX_PEER_BATCHES = 20
"""Maximum number of batches from which a batch's shared pattern is predicted, to bound the cost."""
