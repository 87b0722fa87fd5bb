"""The report stands alone, shows true figures and paths, and keeps users' text as text."""

import dataclasses
import re

import numpy as np
import pytest
from bs4 import BeautifulSoup
from planted import language_facts
from sklearn.metrics import roc_auc_score

import kg_gcnr_jax as kg
from kg_gcnr_jax.dataset.edges import Edges
from kg_gcnr_jax.dataset.vocabulary import Vocabulary
from kg_gcnr_jax.evaluation.results import LabelledPairs
from kg_gcnr_jax.reporting import figures
from kg_gcnr_jax.reporting.tradeoffs import tradeoffs

MARKUP = "<script>alert(1)</script> $x$ {{ 1 + 1 }} 映画"


def changed(model, **parts):
    return dataclasses.replace(model, dataset=dataclasses.replace(model.dataset, **parts))


def page_of(model, folder):
    kg.report(model, folder / "report.html")
    return BeautifulSoup((folder / "report.html").read_text(encoding="utf-8"), "html.parser")


def texts(page, selector):
    return [element.get_text() for element in page.select(selector)]


@pytest.fixture(scope="module")
def page(films, tmp_path_factory):
    dataset = films.dataset
    relations = Vocabulary(f"{MARKUP} {name}" for name in dataset.relations)
    names = {row: f"{MARKUP} {name}" for row, name in dataset.names.items()}
    model = changed(films, names=names, relations=relations, account=(*dataset.account, MARKUP))
    return page_of(model, tmp_path_factory.mktemp("report"))


@pytest.fixture(scope="module")
def facts_page(facts, tmp_path_factory):
    return page_of(facts, tmp_path_factory.mktemp("report"))


def test_the_page_needs_no_script_and_no_other_file(page):
    assert not page.select("script, link, img, image, iframe, object, [src]")
    targets = re.findall(r'href="(.)|url\((.)', str(page))
    assert {"".join(target) for target in targets} <= {"#"}


def test_users_text_stays_text(page):
    for selector in ("h4", ".node", ".edge", "li"):
        assert any(MARKUP in text for text in texts(page, selector))


def test_text_in_a_figure_stays_text():
    figure = BeautifulSoup(figures.against_k({"<script> $x$": [0.1, 0.2]}), "html.parser")
    assert "<script> $x$" in texts(figure, "text") and not figure.select("script")


def test_the_page_names_no_user(films, page):
    assert not set(re.findall(r"\w+", page.get_text(" "))) & set(films.dataset.users)
    assert {"this user"} <= set(texts(page, ".node.user")) <= {"this user", "someone"}


def test_the_tables_hold_what_evaluate_gives(films, page):
    metrics, cells = films.evaluate(), texts(page, "td")
    figures = {key: f"{value:.4f}" for key, value in metrics.items() if isinstance(value, float)}
    assert all(figure in cells for key, figure in figures.items() if not key.startswith("ci_"))
    assert "{ci_low/ndcg@10} to {ci_high/ndcg@10}".format_map(figures) in page.get_text()


def test_each_job_gets_its_own_charts(page, facts_page):
    captions = " ".join(texts(page, "figure:has(svg) figcaption"))
    assert all(name in captions for name in ("Precision", "Recall", "F1", "ROC", "Paths"))
    assert "Hits at k" in texts(facts_page, "figcaption")
    assert "valid MRR" in texts(facts_page, "svg text")


def test_every_drawn_arrow_is_an_input_fact_and_a_path_ends_at_its_answer(facts_page):
    paths = facts_page.select(".path")
    assert paths
    for path in paths:
        nodes = texts(path, ".node")
        assert path.find_previous("h4").get_text().endswith(f". {nodes[-1]}")
        for start, edge, end in zip(nodes, path.select(".edge"), nodes[1:], strict=False):
            fact = (start, edge.get_text(), end)
            assert (fact if "forward" in edge["class"] else fact[::-1]) in language_facts()


def test_a_run_with_no_held_out_rows_still_gets_a_page(films, tmp_path):
    model = changed(films, valid=Edges.of(), test=Edges.of())
    history = [record | {"valid": None} for record in films.history]
    page = page_of(dataclasses.replace(model, history=history), tmp_path)
    assert "accuracy is unknown" in page.get_text() and not page.select("table")
    assert page.select("svg") and page.select(".path")


def test_a_failed_report_leaves_the_old_one_whole(films, tmp_path, monkeypatch):
    def fail(path, text, encoding):
        path.write_bytes(b"half")
        raise OSError(28, "No space left on device")

    (tmp_path / "report.html").write_text("old")
    monkeypatch.setattr("pathlib.Path.write_text", fail)
    with pytest.raises(kg.InputError, match="No space left"):
        kg.report(changed(films, valid=Edges.of(), test=Edges.of()), tmp_path / "report.html")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_the_area_under_the_drawn_roc_curve_is_the_auc():
    rng = np.random.default_rng(0)
    labels = rng.random(5000) < 0.5
    scores = np.round(rng.normal(labels.astype(float)), 1)
    false, true = figures.roc_points(LabelledPairs(scores, labels))
    assert -np.trapezoid(true, false) == pytest.approx(roc_auc_score(labels, scores), abs=1e-3)


def test_the_cost_of_each_setting_is_drawn_from_the_models_own_accuracy(page, facts_page, films):
    assert {"The cost of diversity", "The cost of novelty"} < set(texts(page, "figcaption"))
    assert "Diversity and novelty" not in texts(facts_page, "h2")
    for found in tradeoffs(films.held_out(), 10).values():
        assert found.ndcg[0] == pytest.approx(films.evaluate()["ndcg@10"])
        assert found.effect[-1] < found.effect[0]
