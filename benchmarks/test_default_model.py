"""The default model beside MiniRocket on JNU: 3,510 windows of 1,024 samples train, 882 test."""

import pytest

from benchmarks import accuracy

MIN_ACCURACY = {"default": 0.995, "minirocket": 0.98}


@pytest.fixture(scope="module")
def split(data):
    return next(accuracy.split_jnu())


@pytest.fixture(scope="module", params=MIN_ACCURACY)
def named_model(request, split):
    """The name of a model, and that model after fitting."""
    return request.param, accuracy.MODELS[request.param](0).fit(*split[0])


@pytest.mark.benchmark(group="default model: fit")
def test_fit(benchmark, named_model, split):
    name, model = named_model
    benchmark.pedantic(model.fit, split[0], rounds=5 if name == "default" else 1)
    assert model.score(*split[1]) >= MIN_ACCURACY[name]


@pytest.mark.parametrize("count", [1, 882])
def test_predict(benchmark, named_model, split, count):
    (name, model), (X, y) = named_model, split[1]
    benchmark.group = f"default model: predict {count}"
    labels = benchmark.pedantic(
        model.predict, [X[:count]], rounds=5 + 200 // count, warmup_rounds=1
    )
    assert (labels == y[:count]).mean() >= MIN_ACCURACY[name]
