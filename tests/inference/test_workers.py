"""A model that has answered can be handed to other processes."""

import multiprocessing

import joblib
import pytest


def best_item(model, user):
    return model.recommend(user, k=1)["item"]


def test_a_model_that_has_answered_answers_alike_in_a_joblib_worker(films):
    expected = films.recommend("u1", k=3).columns
    (answers,) = joblib.Parallel(n_jobs=2)([joblib.delayed(films.recommend)("u1", k=3)])
    assert answers.columns == expected


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_worker_fails_at_once_and_names_the_way_out(films):
    best_item(films, "u1")
    with multiprocessing.get_context("fork").Pool(1) as pool:
        job = pool.apply_async(best_item, (films, "u1"))
        with pytest.raises(RuntimeError, match="spawn"):
            job.get(timeout=30)
