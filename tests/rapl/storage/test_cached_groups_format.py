"""`cache/groups/N.json` as release 0.5.0 wrote it still loads."""

import json

import pytest

import rapl
from tests.support.files import ROOT

GROUPS_DIRECTORY = ROOT / "tests/fixtures/format-1-trained/project/cache/groups"


@pytest.mark.parametrize("file_name", ["0.json", "3.json"])
def test_released_file_round_trips_without_its_margins(tmp_path, file_name):
    rapl.Proposals.load(GROUPS_DIRECTORY / file_name).save(tmp_path / file_name)
    expected = json.loads((GROUPS_DIRECTORY / file_name).read_bytes())
    for group in expected["groups"]:
        del group["sureness"], group["doubtful"]
        group |= {"probabilities": {}, "candidate_class_ids": [], "candidate_probabilities": {}}
    expected |= {"within_class_similarity": 0.0, "accuracy": []}
    assert json.loads((tmp_path / file_name).read_bytes()) == expected


def test_released_keys_map_to_their_fields():
    proposals = rapl.Proposals.load(GROUPS_DIRECTORY / "3.json")
    assert (proposals.decision_id, proposals.last_number, proposals.is_preliminary) == (3, 6, False)
    assert (proposals.similarity_threshold, proposals.inconsistent_plant_leaf_ids) == (0.4614312421245887, [])
    assert proposals.cache_key.startswith("c1921061fbe1+")
    assert (proposals.groups[2].probability, proposals.groups[2].confidence_level) == (None, None)
