"""Reading Chimaera's settings from presets, TOML files and overrides."""

from dataclasses import replace

import pytest

from srlex.chimaera import ChimaeraSettings, LayerSettings, read_settings
from srlex.store.errors import InputError


def test_read_settings_applies_overrides_after_config_file(tmp_path):
    path = tmp_path / "stack.toml"
    path.write_text(
        "seeds = 4\n[[layers]]\nsize = 8\n[[layers]]\ntau = 0.1\nrecurrent = true\n[norms.classes]\nN = 1\n"
    )
    settings = read_settings(path, ["layers.2.carry=0.5", "bridge.gamma = 0.5", "norms.classes.verb=2, 3"])
    assert settings.seeds == 4
    assert settings.layers == (LayerSettings(size=8), LayerSettings(tau=0.1, recurrent=True, carry=0.5))
    assert settings.bridge.gamma == 0.5
    assert settings.norms.classes == {"NOUN": ("1",), "VERB": ("2", "3")}


def test_read_settings_returns_defaults_without_arguments():
    assert read_settings() == ChimaeraSettings()


def test_read_settings_loads_presets():
    assert read_settings("large").layers == tuple(replace(layer, size=32) for layer in ChimaeraSettings().layers)
    assert "Caused" in read_settings("binder2016").norms.exclude


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("seeds", "KEY=VALUE"),
        ("seeds=0", "at least 1"),
        ("sedes=2", "closest match is 'seeds'"),
        ("layers.6.tau=1", "from 1 to 5"),
        ("layers=3", "the form layers.1.tau"),
        ("layers.1.tau=0", "above 0"),
        ("layers.1.size=1000", "from 2 to 64"),
        ("layers.2.match=cosine", "co-occurrence, euclidean"),
        ("norms=3", "a table"),
        ("bridge.gama=1", "bridge.gamma"),
    ],
)
def test_read_settings_rejects_invalid_override(override, message):
    with pytest.raises(InputError, match=message):
        read_settings(None, [override])


@pytest.mark.parametrize("text", ["layers = []", "layers = [1]", "[layers]\ntau = 1", "seeds = 1.5", "seeds ="])
def test_read_settings_error_contains_invalid_config_file(tmp_path, text):
    (tmp_path / "custom.toml").write_text(text)
    with pytest.raises(InputError, match=r"custom\.toml"):
        read_settings(tmp_path / "custom.toml")


def test_read_settings_error_lists_presets_for_unknown_name():
    with pytest.raises(InputError, match="binder2016, large"):
        read_settings("binder")
