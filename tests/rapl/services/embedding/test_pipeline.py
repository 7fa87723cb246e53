import numpy as np
import pytest

import rapl
from rapl.features.nuisance import NuisanceStrength
from rapl.services.embedding.pipeline import FeaturePipeline
from tests.support.files import MINIMAL_SETTINGS
from tests.support.synthetic_project import create_synthetic_project

PAPER_SETTINGS = {"encoder": "resnet18.a1_in1k", "side": 64, "head": [32], "pretrain_epochs": 0, "discover_epochs": 0}


@pytest.mark.parametrize(("preset", "settings"), [(None, None), ("quick", MINIMAL_SETTINGS), ("paper", PAPER_SETTINGS)])
def test_photo_gets_the_vector_of_its_imported_leaf(demo, preset, settings):
    if preset:
        demo.train(preset, settings=settings, adopt=True)
    pipeline, leaves = demo.get_pipeline(), [3, 50]
    vectors = pipeline.transform([demo.images.locate_photo(leaf)[1] for leaf in leaves])
    similarities = vectors @ pipeline.transform_leaves(demo.labels().leaves).T
    assert (
        demo.labels().leaves[similarities.argmax(axis=1)].tolist() == leaves and similarities.max(axis=1).min() > 0.98
    )


def test_photo_gets_the_nuisance_compensation_of_its_imported_leaf(demo, monkeypatch):
    monkeypatch.setattr(FeaturePipeline, "nuisance_strength", NuisanceStrength(1, 2))
    pipeline = demo.get_pipeline()
    assert pipeline.vectors.shape != pipeline.whitened_vectors.shape
    assert pipeline.transform([demo.images.locate_photo(50)[1]])[0] @ pipeline.vectors[49] > 0.98


def test_transform_is_independent_of_the_other_inputs(tmp_path):
    create_synthetic_project(tmp_path / "project", 240, 20, images=False, two_domains=True, noise=0.5)
    with rapl.Project(tmp_path / "project") as project:
        pipeline = project.get_pipeline()
        assert pipeline.vectors is not pipeline.whitened_vectors
        np.testing.assert_allclose(pipeline.transform_leaves([200, 7]), pipeline.vectors[[199, 6]], atol=1e-5)


def test_invalid_input_is_named(synthetic_project, tmp_path):
    pipeline = synthetic_project.get_pipeline()
    (tmp_path / "text.jpg").write_text("not an image")
    for paths, message in (([], "empty"), ([tmp_path / "text.jpg"], r"text\.jpg"), ([tmp_path / "no.jpg"], r"no\.jpg")):
        with pytest.raises(rapl.RaplError, match=message):
            pipeline.transform(paths)
    with pytest.raises(rapl.RaplError, match="not been looked at"):
        pipeline.transform_leaves([1, 999])
