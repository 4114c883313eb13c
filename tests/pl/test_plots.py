from itertools import combinations

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgb
from matplotlib.text import Text
from scipy.spatial.distance import pdist

import topyfic_lib as tf
from topyfic_lib.pl.colors import convert_to_perceived_colors, generate_palette
from topyfic_lib.pl.files import save_figure
from topyfic_lib.pl.style import get_figure


@pytest.fixture(autouse=True)
def closed_figures():
    yield
    plt.close("all")


def make_plot_functions(n_topics):
    rng = np.random.default_rng(0)
    names = [r"a $\bad$ and rather long name", *(f"topic{i}" for i in range(1, n_topics))]
    theta = pd.DataFrame(rng.dirichlet(np.full(n_topics, 0.2), 900), columns=names)
    obs = pd.DataFrame(
        {"group": rng.choice(["control", "treated"], 900), "day": rng.integers(5, size=900)}
    )
    obs["animal"] = obs["group"] + obs["day"].astype(str)
    weights = pd.DataFrame(
        rng.gamma(2, 40, (200, 1)) * rng.lognormal(0, 0.4, (200, n_topics)), columns=names
    )
    model = tf.TopicModel.from_weights(weights.rename(index="Gene{}".format), tf.Settings(), "test")
    pairs = tf.tl.compare_topics({"a": model, "b": model})
    means = tf.tl.mean_participation(theta, obs, ["group", "day"])
    points = theta.iloc[:, 1:3]
    return {
        "structure": lambda: tf.pl.structure(theta, obs, ["group", "day"], traits=["animal"]),
        "violins": lambda: tf.pl.violins(tf.tl.top_topic(theta)),
        "pies": lambda: tf.pl.pies(means),
        "bars": lambda: tf.pl.bars(means, "Share"),
        "means": lambda: tf.pl.topic_means(means),
        "animals": lambda: tf.pl.animals(
            tf.tl.animal_means(theta, obs, "animal", ["group"])["topic1"]
        ),
        "traits": lambda: tf.pl.topic_traits(tf.tl.trait_correlations(theta, obs, ["animal"])),
        "time": lambda: tf.pl.over_time(tf.tl.over_time(theta, obs, "day")),
        "effects": lambda: tf.pl.effects(
            tf.tl.compare_conditions(theta, obs, "group", animal="animal")
        ),
        "embedding": lambda: tf.pl.embedding(points, tf.tl.top_topic(theta)["topic"]),
        "activity": lambda: tf.pl.activity(
            points, theta["topic1"], {"a": means["topic1"], "b": means["topic2"]}
        ),
        "scatter": lambda: tf.pl.weight_scatter(model.weights.iloc[:, 1:3]),
        "ma": lambda: tf.pl.ma(tf.differential_genes(model, 1, 2)),
        "ranks": lambda: tf.pl.weights_and_ranks(
            tf.tl.weights_and_ranks(model, ["Gene1", "Gene2"])
        ),
        "heatmap": lambda: tf.pl.similarity_heatmap(pairs, "a", "b"),
        "graph": lambda: tf.pl.similarity_graph(pairs, 0.87),
        "clustermap": lambda: tf.pl.clustermap(means),
    }


@pytest.mark.parametrize("n_topics", [3, 40])
@pytest.mark.parametrize("name", list(make_plot_functions(3)))
def test_no_text_overlaps_or_is_clipped(name, n_topics, monkeypatch):
    figure = get_figure(make_plot_functions(n_topics)[name]())
    boxes = {}
    original_draw = Text.draw

    def record_text_extent(text, renderer):
        original_draw(text, renderer)
        if text.get_visible() and text.get_text():
            boxes[text] = Text.get_window_extent(text, renderer).padded(-1)

    monkeypatch.setattr(Text, "draw", record_text_extent)
    figure.canvas.draw()
    assert boxes
    clipped_texts = [
        text
        for text, box in boxes.items()
        if not all(figure.bbox.contains(*corner) for corner in box.get_points())
    ]
    assert not clipped_texts
    assert not [(a, b) for a, b in combinations(boxes, 2) if boxes[a].overlaps(boxes[b])]


@pytest.mark.parametrize("margin", [0, 0.3])
def test_simulated_data_watermark_is_visible_at_any_margin(tmp_path, margin):
    ax = plt.figure().add_axes((margin, margin, 0.5, 0.5), frameon=False, xticks=[], yticks=[])
    save_figure(ax, tmp_path / "blank", "Simulated data")
    assert plt.imread(tmp_path / "blank.png")[:40, :, :3].min() < 0.5


def test_structure_uses_ax_and_subsamples_cells():
    theta = pd.DataFrame(
        np.random.default_rng(0).dirichlet([1, 1, 1], 100_000), columns=list("abc")
    )
    obs = pd.DataFrame({"group": ["rare"] * 30 + ["common"] * 99_970})
    ax = plt.subplots()[1]
    assert tf.pl.structure(theta, obs, "group", ax=ax) is ax
    plotted_groups = obs["group"][tf.tl.structure_order(theta, obs, ["group"])]
    assert plotted_groups.tolist() == ["common"] * 1500 + ["rare"] * 20


@pytest.mark.parametrize(("color_count", "min_distance"), [(10, 0.07), (40, 0.035)])
def test_palette_is_distinguishable_under_colour_blindness(color_count, min_distance):
    colors_by_vision_type = convert_to_perceived_colors(
        np.array([to_rgb(color) for color in generate_palette(color_count)])
    )
    assert min(pdist(colors).min() for colors in colors_by_vision_type) > min_distance
    assert generate_palette(color_count)[:5] == generate_palette(5)
