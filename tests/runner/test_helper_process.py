"""Calls, failures and the lifetime of a helper process."""

import contextlib
import os
import subprocess
import sys
from functools import partial

import psutil
import pytest
from processes import wait_until

from srlex.runner.helper_process import HelperProcess
from srlex.store.errors import InputError, ResourceError


@pytest.fixture
def module_name(tmp_path, monkeypatch):
    """The name of a module that serves calls."""
    source = "from srlex.runner.helper_process import serve_calls\nserve_calls(lambda: print('noise', flush=True))"
    (tmp_path / "call_server.py").write_text(source)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    return "call_server"


def test_calls_share_one_subprocess_that_is_killed_on_exit(module_name):
    with HelperProcess(module_name) as process:
        process_id = process.call_function(os.getpid)
        assert process_id != os.getpid()
        assert process.call_function(os.getpid) == process_id
    assert not psutil.pid_exists(process_id)


def test_exception_keeps_its_type_and_leaves_subprocess_usable(module_name):
    with HelperProcess(module_name) as process:
        with pytest.raises(InputError, match="invalid value"):
            process.call_function(partial(exec, "import srlex.store.errors as e; raise e.InputError('invalid value')"))
        assert process.call_function(partial(abs, -1)) == 1


@pytest.mark.parametrize(
    ("function", "message"),
    [(partial(sys.exit, "fatal error"), "status 1: fatal error"), (partial(os._exit, 3), "status 3")],
)
def test_exit_of_subprocess_raises_resource_error_for_every_call(module_name, function, message):
    with HelperProcess(module_name) as process:
        for _ in range(2):
            with pytest.raises(ResourceError, match=message):
                process.call_function(function)


def test_subprocess_exits_during_call_when_parent_is_killed(module_name):
    source = f"""
import functools, os
from srlex.runner.helper_process import HelperProcess
process = HelperProcess({module_name!r})
print(process.call_function(os.getpid), flush=True)
process.call_function(functools.partial(exec, "import os, time; os.kill(os.getppid(), 9); time.sleep(600)"))
"""
    process_id = int(subprocess.run([sys.executable, "-c", source], stdout=subprocess.PIPE).stdout)
    with contextlib.suppress(psutil.NoSuchProcess):
        helper = psutil.Process(process_id)
        wait_until(lambda: helper.status() == psutil.STATUS_ZOMBIE, timeout_seconds=20)


def test_call_in_idle_process_uses_subprocess_only_while_this_process_is_busy(module_name):
    with HelperProcess(module_name) as process:
        get_process_id = partial(process.call_in_idle_process, os.getpid)
        assert process.call_in_idle_process(get_process_id) != os.getpid()
        assert get_process_id() == os.getpid()
