"""Turn every loop into one object file that needs neither Numba nor Python to run."""

import importlib
import inspect
import pkgutil
import re
from typing import Any

import numba
from llvmlite import binding

from slopewise.linalg.kernels import library, loops, target
from slopewise.linalg.kernels.cache import Compiled, other_loops
from slopewise.linalg.kernels.loops.declaring import LOOPS, OPTIONS

SCALARS = {"None": numba.void, "int": numba.int64, "float": numba.float64}
NEEDS_PYTHON = re.compile("numba|NRT_|_?Py")
# It does nothing, since no array owns its memory.
REFERENCE_COUNTING = re.compile(r"(?m)^.*call void @NRT_(in|de)cref\(.*")


def compile_loops() -> Compiled:
    for file in pkgutil.iter_modules(loops.__path__):
        importlib.import_module(f"{loops.__name__}.{file.name}")
    for path in other_loops():
        importlib.import_module(f"slopewise.{path.parent.name}.loops")
    signatures = {name: _signature(function) for name, function in LOOPS.items()}
    machine = binding.Target.from_triple(binding.get_process_triple()).create_target_machine(
        cpu=target.current().cpu, opt=3, codemodel="jitdefault", jit=True
    )
    whole, *others = [_module(name, kinds, machine) for name, kinds in signatures.items()]
    for module in others:
        whole.link_in(module)
    return Compiled(signatures, machine.emit_object(whole))


def _signature(function: Any) -> list[str]:
    """An array's annotation carries its dtype."""
    signature = inspect.signature(function)
    hints = [signature.return_annotation, *[each.annotation for each in signature.parameters.values()]]
    return ["None" if hint is None else getattr(hint, "__metadata__", [hint.__name__])[0] for hint in hints]


def _module(name: str, kinds: list[str], machine: Any) -> Any:
    result, *arguments = [SCALARS.get(kind) or numba.types.CPointer(getattr(numba, kind)) for kind in kinds]
    callback = numba.cfunc(result(*arguments), **OPTIONS)(LOOPS[name])
    module = binding.parse_assembly(REFERENCE_COUNTING.sub("", callback.inspect_llvm()))
    # With all else private, LLVM sees that nothing raises, and drops the code that would tell Python.
    for value in (*module.functions, *module.global_variables):
        if value.name == callback.native_name:
            value.name = library.symbol(name)
        elif not value.is_declaration and not value.name.startswith("llvm."):
            value.linkage = "internal"
    tuning = binding.create_pipeline_tuning_options(speed_level=3)
    for _ in range(2):  # that a large loop cannot raise may show only at the end of the first round
        builder = binding.create_pass_builder(machine, tuning)
        builder.getModulePassManager().run(module, builder)
        outside = [each.name for each in (*module.functions, *module.global_variables) if each.is_declaration]
        if not (needs := list(filter(NEEDS_PYTHON.match, outside))):
            return module
    raise ValueError(f"The loop {name} may raise or allocate, since it needs {', '.join(needs)}.")
