"""The study file. The manual's reference page is generated from these classes."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    field_validator,
    model_validator,
)

from ..consensus.settings import Settings, migrate_settings
from ..pp.limits import Limits

_wrap_in_list = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
_ignore_case = BeforeValidator(
    lambda value: value.strip().lower() if isinstance(value, str) else value
)
Names = Annotated[list[str], _wrap_in_list]
Where = dict[str, Names]
K = Annotated[int, Field(ge=1, le=255)]
Runs = Annotated[int, Field(ge=1, le=1000)]
_RENAMED_PARAMETERS = {  # by notebook and name in an earlier release
    ("compare_models", "least_r"): "min_correlation",
    ("compare_models", "least_shared"): "min_shared_genes",
    ("summarise", "most_findings"): "max_findings",
}


class Block(BaseModel):
    """A part of the study file. Unknown keys are refused, and a key left empty is as if absent."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _drop_empty_keys(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return {} if values is None else values
        return {k: v for k, v in values.items() if v is not None or k not in cls.model_fields}

    def _require_one_of(self, *names: str) -> Self:
        if sum(bool(getattr(self, name)) for name in names) != 1:
            raise ValueError(f"give exactly one of {', '.join(names)}")
        return self


class CellTypes(Block):
    """Where the column `cell_type` comes from."""

    column: str | None = None
    """The column that holds the cell types. With `reference`, it is a column of that file."""
    reference: str | None = None
    """A count file of labelled cells, whose labels are transferred to yours."""
    markers: dict[str, Names] = {}
    """Marker genes by cell type; each cluster gets the type that suits it best."""

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        return self._require_one_of("column", "markers")


class Dataset(Block):
    """A dataset is a set of counts that go through quality control together."""

    counts: dict[str, str] | Names = []
    """The count files: a path, a list of paths or patterns, or a path for each sample's name. Paths
    are relative to the study file."""
    public: str | None = None
    """In place of `counts`, the name of a registered public data set."""
    simulated: Literal["modelad", "encode", "microglia"] | None = None
    """The part of the simulation to use, if no file of the study's `counts` exists."""
    origin: str = ""
    """Where the files come from. It is shown in the book, and when they are missing."""
    samples: str | None = None
    """A sample sheet: CSV, TSV or xlsx."""
    sample_column: str = "sample"
    """The column that names samples, in the data and in the sheet."""
    new_columns: dict[str, Names] = {}
    """Columns to make by joining others, such as `mouse: [genotype, sex, replicate]`."""
    assay: Annotated[Literal["cells", "nuclei", "bulk"], _ignore_case] = "cells"
    """What was sequenced. Bulk samples get only the limits that you set. Under `qc: paper`, nuclei
    get a stricter mitochondrial limit."""
    layer: str | None = None
    """The matrix that holds the counts, if there are several: `X`, `raw` or the name of a layer."""
    gene_column: str | None = None
    """The column that holds the gene names, if there are several."""
    genes_in: Annotated[Literal["rows", "columns"] | None, _ignore_case] = None
    """Where the genes are in a text table, if its names do not show that."""
    normalised: bool = False
    """Take the values as they are, though they are not counts."""
    qc: Limits = Limits()
    """The limits of quality control, or `paper` for the paper's. By default they are worked out
    from each sample."""
    cell_types: CellTypes | None = None
    """How cells get their types. By default, the data's column `cell_type` is used if there is
    one."""

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        return (
            self if self.simulated and not self.public else self._require_one_of("counts", "public")
        )


class Simulation(Block):
    """The size of the simulated study."""

    n_nuclei: int = Field(16_000, ge=320, le=2_000_000)
    """The number of nuclei, which are spread over 32 samples."""
    n_cells: int = Field(2400, ge=80, le=200_000)
    """The number of sorted microglia and their contaminants, in 8 samples."""
    n_genes: int = Field(4000, ge=1000, le=60_000)
    """The number of genes. A quarter of them are regulatory."""
    depth: float = Field(2200, gt=0, le=50_000)
    """The typical number of UMIs in a nucleus."""
    layout: Literal["pipeline", "authors"] = "pipeline"
    """Whether to write as STARsolo and split-pipe do, or h5ad files with the paper's columns."""
    most_runs: Runs = 1000
    """No model makes more runs than this while the data are simulated."""
    most_k: K = 255
    """Values of `k_range` above this are skipped while the data are simulated."""


class Overview(Block):
    """The chapter that describes the samples (the paper's Fig. 1)."""

    datasets: Names = []
    """The datasets to describe. By default all are."""
    groups: Names = []
    """Columns by which cells are counted; the first two mark the samples in the PCA."""
    pseudobulk: Names = ["sample"]
    """Columns that together name what is summed: an animal, or an animal's tissue."""
    condition: str | None = None
    """A column of two levels between which depth is compared."""
    cell_types: Names = []
    """The cell types whose proportions are drawn. By default all are."""
    markers: Names = []
    """The genes of the samples' heatmap. By default they are those that vary most."""


class Regulatory(Block):
    """The list of genes that a model with `genes: regulatory` uses."""

    source: str = "go"
    """Use `go` for the packaged human list, which is matched by symbol, or `mouse` to download the
    paper's sources. You can also give the path of your own list."""
    compare_with: str | None = None
    """Another list to compare it with, as a path or `download:<name>`."""


class TopicName(Block):
    """How to find the topic that gets a name."""

    genes: Names = []
    """The name goes to the topic in which these genes stand out most."""
    trait: dict[str, str] = {}
    """The name goes to the topic that is highest in these cells against the rest, such as
    `{treatment: LPS}`. The replicates must agree that it is higher there."""

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        return self._require_one_of("genes", "trait")


def _validate_settings(changes: dict[str, Any]) -> dict[str, Any]:
    changes = migrate_settings(changes)
    return Settings.of(**changes).model_dump(include=set(changes))


class Model(Block):
    """A topic model. Its topics get automatic names, unless `names` says otherwise."""

    description: str = ""
    """What it is a model of, for the book's first page, such as `all genes in nuclei`."""
    file: str | None = None
    """A model to import instead of training one, as a path or `download:<name>`."""
    origin: str = ""
    """Credit for an imported model."""
    datasets: Names = []
    """The datasets to train on. By default all are used."""
    cells: Where = {}
    """The cells to model, such as `{cell_type: Microglia}`. By default all are used."""
    genes: str = "all"
    """The genes to use: `all`, `regulatory`, or the path of a list."""
    exclude_genes: Names = []
    """Genes to leave out, by name or by group: `mitochondrial`, `ribosomal`,
    `ribosomal pseudogenes`, `sex`, `haemoglobin`, `immunoglobulin` or `t cell receptor`."""
    train_apart: str | None = None
    """Each level of this column gets a model of its own, and these are then combined. A test of the
    column uses only the animals in `hold_out`."""
    hold_out: Where = {}
    """Cells that training does not see, such as `{replicate: 2}`."""
    k: Annotated[K | Literal["auto"], _ignore_case] = "auto"
    """The most topics that the model may have; under `preset: paper`, the topics of each run."""
    k_range: list[K] = []
    """Values of K to compare; by default they are chosen from the data."""
    n_runs: Annotated[Runs | Literal["auto"] | None, _ignore_case] = None
    """The number of LDA runs: by default 20, or 100 under `preset: paper`."""
    sweep_runs: int = Field(30, ge=2, le=1000)
    """Runs for the sensitivity analysis, and for each K that the paper's method compares."""
    preset: Annotated[Literal["default", "paper"], _ignore_case] = "default"
    """The method. `paper` is Topyfic's, and does not merge like topics when it combines models."""
    settings: Annotated[dict[str, Any], AfterValidator(_validate_settings)] = {}
    """Changes to the preset's [settings](#modelsnamesettings)."""
    batch: str | None = None
    """A column, such as the sample or donor, whose effect is kept out of the topics."""
    condition: str | None = None
    """A column that you will test. It never shapes topics; you are told if it follows `batch`."""
    sensitivity: bool = False
    """Also show how the model changes with fewer runs, fewer cells and other thresholds, as in the
    paper's Fig. S1."""
    names: dict[str, TopicName] = {}
    """Names for topics. A name that suits no topic stops the build."""


class Test(Block):
    """A comparison of participation between animals."""

    condition: str
    """The column that is compared."""
    reference: str | None = None
    """The level that others are compared with; by default the first."""
    covariates: Names = []
    """Columns whose effects the test adjusts for, such as the sex."""
    interaction: str | None = None
    """Test whether the condition's effect differs between this column's levels."""
    within: str | None = None
    """Test apart in each level of this column, such as `cell_type`."""
    cells: Where = {}
    """The cells to test, such as `{cell_type: Microglia}`. By default all are used."""
    topics: Names = []
    """Named topics to test; by default all. The others still serve as the reference."""
    scale: Annotated[Literal["fold change", "difference"], _ignore_case] = "fold change"
    """What is tested: a fold change relative to the topics that do not change, or the difference in
    participation."""


class Comparison(Block):
    """A model applied to cells: one chapter of results."""

    model: str | None = None
    """The model to apply. By default it is the one of the same name."""
    datasets: Names = []
    """The datasets to apply it to. By default they are the model's own."""
    cells: Where = {}
    """The cells to analyse, such as `{cell_type: Microglia}`. In the model's own datasets, the
    default is the model's own cells."""
    traits: Names = []
    """Columns to correlate with the topics. The cell type is always included."""
    groups: Names = []
    """Columns that sort the structure plot, outermost first; by default the first two traits."""
    focus: Where = {}
    """The cells of the structure plot and the pies; by default all."""
    animal: str = "sample"
    """The column that identifies the replicate: the animal or donor, or a screen's guide."""
    time: str | None = None
    """A column of time points, or a pseudotime, over which mean participation is drawn."""
    pairs: list[tuple[str, str]] = []
    """Named topics to compare gene by gene."""
    genes: Names = []
    """Genes whose weights and ranks are shown."""
    tests: list[Test] = []
    """A list of tests between conditions. Each is corrected for multiple testing on its own."""


class Similarity(Block):
    """The comparison of topics across models."""

    metric: Literal["cosine", "pearson", "spearman", "jensen_shannon"] = "cosine"
    """How the figures compare the genes of two topics. The table has all four measures."""
    threshold: float = Field(0.9, ge=-1, le=1)
    """Topics more alike than this are joined in the graph."""


class Evidence(Block):
    """Where a study's results bear on a claim."""

    table: str
    """The table that holds the result, as `<step>/<table>` under `data/derived/<study>/`."""
    where: Where = {}
    """The rows to use, such as `{topic: DAM}`."""
    column: str
    """The column that holds the numbers."""
    take: Literal["max", "min", "sum", "mean", "largest", "first", "last", "count"] = "max"
    """How several rows give one number. `largest` ignores their sign."""
    against: dict[str, str | Names] | None = None
    """Another `column`, `take` or rows, for a second number. The range is then of the ratio."""
    between: tuple[float, float]
    """The range in which the claim holds."""
    measure: str
    """What the number is, and of which data."""
    control: str | None = None
    """The column of `where` that names topics. The claim is undecided if other topics pass too."""
    percent: bool = False
    """Show the numbers as percentages."""
    same_data: bool = False
    """Whether the number was recomputed from the authors' own inputs."""
    their_results: bool = False
    """Whether it was only read from the authors' published models."""


class Scoreboard(Block):
    """A chapter that holds a paper's claims and panels against this study."""

    claims: str
    """Path of the file of claims and panels."""
    evidence: dict[str, Evidence] = {}
    """For each claim, where this study's result for it is."""
    untestable: dict[str, str] = {}
    """For each claim that this study cannot test, the reason. By default, the book says what the
    claim `needs`."""


class StudyFile(Block):
    """The top level."""

    title: str = "Topics"
    """The title of the book."""
    description: str = ""
    """A paragraph for the book's first page."""
    organism: Annotated[Literal["mouse", "human", "other"], _ignore_case] = "other"
    """The species. For mouse and human, topics are tested for Gene Ontology terms by default."""
    seed: int = Field(0, ge=0, lt=2**32)
    """The random seed of all runs and of the simulation. The same seed gives the same results."""
    scheduler: str | None = None
    """Address of a Dask scheduler for the runs."""
    simulate: Simulation = Simulation()
    """The size of the datasets that are simulated."""
    datasets: dict[str, Dataset] = Field(min_length=1, max_length=200)
    """The datasets, each under a name."""
    overview: Overview | None = None
    """Adds a chapter on the samples."""
    regulatory_genes: Regulatory | None = None
    """Adds a chapter on the list of regulatory genes."""
    gene_sets: Names | None = None
    """The gene sets in which topics are tested for enrichment: `go`, `go-mouse`, `reactome-mouse`,
    `reactome-human`, `hallmark-human`, or the paths of GMT files."""
    models: dict[str, Model] = Field({"topic": Model()}, min_length=1, max_length=50)
    """The topic models, each under a name."""
    comparisons: dict[str, Comparison] = Field({}, max_length=200)
    """The analyses of the models in cells, each under a name. A trained model that has none gets
    one without traits or tests."""
    similarity: Similarity = Similarity()
    """How topics are compared across models, if there are several."""
    scoreboard: Scoreboard | None = None
    """Adds a chapter on a paper's claims."""
    parameters: dict[str, dict[str, str]] = {}
    """Values for a notebook's parameters cell, under its name: `analyse` for `06_analyse.ipynb`."""

    @field_validator("parameters")
    @classmethod
    def _migrate_parameters(cls, parameters: dict[str, Any]) -> dict[str, Any]:
        return {
            kind: {_RENAMED_PARAMETERS.get((kind, key), key): text for key, text in texts.items()}
            for kind, texts in parameters.items()
        }
