"""A survey's answers keep their text, which ansible-core 2.19 reads as numbers, dates and booleans."""

import pytest
import yaml

from ansible_collections.hubspoke.k8s.plugins.plugin_utils._input.extra_vars import restore_survey_text


@pytest.mark.parametrize("text", ["1.9", "1.10", "0123456", "1234567", "22:00", "2024-01-02", "no", "null", ""])
def test_an_answer_gets_its_text_back(text):
    variables = {"hubspoke_rollback_to": yaml.safe_load(text)}
    restore_survey_text(variables, [f"{{hubspoke_rollback_to: !unsafe '{text}'}}"])
    assert variables == {"hubspoke_rollback_to": text}


def test_other_values_stay_as_ansible_has_read_them():
    variables = {"overridden": 2, "bare": 3, "flag": False, "number": 4}
    arguments = ["{overridden: !unsafe '1', bare: !unsafe 3, flag: !unsafe 'false', number: 4}", "{overridden: 2}"]
    restore_survey_text(variables, [*arguments, "@missing.yml", "a=!unsafe"])
    assert variables == {"overridden": 2, "bare": 3, "flag": False, "number": 4}
