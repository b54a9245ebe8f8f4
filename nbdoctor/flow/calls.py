"""What torch's functions, methods and layers do with devices and formats, and which operands they cannot combine."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from nbdoctor.flow.mend_modules import ModuleMender
from nbdoctor.flow.mend_tensors import TensorMender, scope_path
from nbdoctor.flow.plan import CASTS, IndexUse, Role
from nbdoctor.flow.scope import Operand, Want
from nbdoctor.live.values import FLOATS, Array, Constant, Function, Library, Module, Tensor, Value
from nbdoctor.source.layers import WEIGHTED_LAYER

if TYPE_CHECKING:
    from nbdoctor.flow.interpreter import Interpreter

HOST_LIBRARIES = frozenset(
    [
        "numpy",
        "matplotlib",
        "sklearn",
        "scipy",
        "pandas",
        "seaborn",
        "PIL",
        "cv2",
        "skimage",
        "librosa",
        "soundfile",
        "plotly",
        "umap",
    ]
)
FACTORIES = re.compile(
    r"zeros|ones|empty|full|rand|randn|randint|randperm|arange|linspace|eye|(as_)?tensor|from_numpy|\w*Tensor|normal"
)
INTEGER_RESULTS = re.compile(
    r"randint|randperm|arange|(Long|Int|Byte|Bool)Tensor|arg\w+|long|int|bool|eq|ne|[gl][te]|nonzero|max|min|topk|sort|is\w+"
)
SAME_FORMAT = re.compile(
    r"matmul|[bm]mm?|mv|dot|addmm|einsum|linear|conv\w+|mse_loss|MSELoss|binary_cross_entropy|BCELoss|smooth_l1_loss|SmoothL1Loss|scaled_dot\w+|cdist"
)
NO_CLASH = re.compile(
    r"save|load|is_\w+|\w+_like|\w+_as|copy_|new_\w+|tensor_split|ctc_loss|CTCLoss|numel|manual_seed|no_grad|autocast|inference_mode|compile|set_\w+|Generator|Size"
)
NOT_TENSORS = frozenset(
    ["item", "tolist", "size", "dim", "numel", "backward", "register_hook", "stride", "element_size", "data_ptr"]
)
KEEPS_VALUES = frozenset(
    [
        "to",
        "cuda",
        "cpu",
        "long",
        "int",
        "view",
        "reshape",
        "flatten",
        "squeeze",
        "unsqueeze",
        "contiguous",
        "clone",
        "detach",
        "t",
        "split",
        "chunk",
    ]
)
MODULE_CHORES = re.compile(
    r"load_state_dict|register_\w+|add_module|apply|save\w*|log\w*|append|extend|\w*parameters|\w*modules|\w*children|state_dict|zero_grad"
)
CLASS_LOSSES = ("cross_entropy", "nll_loss", "CrossEntropyLoss", "NLLLoss")
IGNORED_LABEL = -100


def tensors_in(operand: Operand) -> list[Operand]:
    """The tensors that an operand is or holds. Those of a list written in place keep their own expressions."""
    value, node = operand.value, operand.node
    if isinstance(value, Tensor):
        return [operand]
    if not value or not (value.is_container or value.is_a("Data")):
        return []
    nodes = node.elts if isinstance(node, ast.List | ast.Tuple) else []
    items = list(value.members.values()) if value.is_a("Data") else value.items
    if len(nodes) == len(items) and not any(isinstance(part, ast.Starred) for part in nodes):
        return [
            t for part, item in zip(nodes, items, strict=True) for t in tensors_in(Operand(operand.scope, part, item))
        ]
    return [Operand(operand.scope, None, item, whole=operand) for item in items if isinstance(item, Tensor)]


def _tensor(operand: Operand) -> Tensor:
    assert isinstance(operand.value, Tensor)
    return operand.value


def _ignored(arguments: Sequence[Operand]) -> object:
    return next(
        (getattr(argument.value, "value", None) for argument in arguments if argument.key == "ignore_index"), None
    )


class Calls:
    def __init__(self, interpreter: Interpreter) -> None:
        self.interpreter, self.plan = interpreter, interpreter.plan
        self.outputs: dict[int, tuple[int, int]] = {}  # a result's token: its width, and the layer that gave it

    # ---- Clashes

    def require(self, operand: Operand, want: Want, other: str, role: Role) -> None:
        if self.interpreter.is_watching and not self.interpreter.move_its_maker(operand, want, other):
            TensorMender(self.plan, want, other, role).mend(operand)

    def combine(self, operands: Sequence[Operand], name: str = "", role: Role = "tensor") -> Tensor | None:
        """An operation on several tensors. The work belongs on the GPU, so a CPU operand is the one to move."""
        tensors = [tensor for operand in operands for tensor in tensors_in(operand)]
        if not tensors:
            return None
        owner, home = tensors[0].scope.module, self.interpreter.current_device
        if owner and owner.devices and not self.interpreter.replicas:  # of two GPUs, the model's is the right one
            home = self.plan.placed.get(owner.ident, owner.devices[0])
        leader = next((t for t in tensors if _tensor(t).device == home != "cpu"), None)
        leader = leader or next((t for t in tensors if _tensor(t).device != "cpu"), tensors[0])
        device, formats = _tensor(leader).device, {_tensor(t).dtype for t in tensors} & {*FLOATS}
        dtype = "float32" if "float32" in formats else min(formats, default="")
        strict = bool(SAME_FORMAT.fullmatch(name)) or (self.plan.now and self.interpreter.goal == "dtype")
        scalars_too = name in ("stack", "cat") or (
            self.plan.now and all(_tensor(t).shape == () or t is leader for t in tensors)
        )
        for operand in tensors:
            tensor = _tensor(operand)
            astray = tensor.device not in (device, "meta") and (
                tensor.shape != () or tensor.device != "cpu" or scalars_too
            )
            want = Want(device if astray else "", dtype if strict and self._formats_clash(tensor.dtype, dtype) else "")
            if want != Want():
                partner = leader if astray else next(t for t in tensors if _tensor(t).dtype == dtype)
                self.require(operand, want, scope_path(self.plan, partner, (partner.whole or partner).text), role)
        promoted = dtype if strict or "float64" not in formats else "float64"
        scalar = all(_tensor(t).shape == () for t in tensors) and not name
        return Tensor(
            device=device, dtype="" if INTEGER_RESULTS.fullmatch(name) else promoted, shape=() if scalar else None
        )

    def _formats_clash(self, have: str, wanted: str) -> bool:
        """Autocast reconciles every float format but float64, so the others count only where the error says so."""
        differ = (have in FLOATS or (have == "uint8" and self.plan.now)) and wanted in FLOATS and have != wanted
        return differ and (self.interpreter.goal == "dtype" or have == "float64")

    def for_host(self, operands: Sequence[Operand], taker: str, as_array: bool = False) -> None:
        for operand in operands:
            if any(_tensor(tensor).device != "cpu" for tensor in tensors_in(operand)):
                literal = isinstance(operand.node, ast.List | ast.Tuple)
                for part in tensors_in(operand) if literal else [operand]:
                    self.require(part, Want("cpu", host=True, as_array=as_array), taker, "tensor")

    # ---- Layers

    def module(
        self, callee: Operand, module: Module, arguments: list[Operand], method: str = "forward"
    ) -> Value | None:
        if module.is_a("DataParallel", "DistributedDataParallel") and isinstance(
            inner := module.members.get(".module"), Module
        ):
            return self.interpreter.replicate(callee, inner, arguments)
        if isinstance(function := module.members.get(f".{method}"), Function):
            if (
                (result := self.interpreter.enter(function, arguments, module)) is not None
                or not self.plan.now
                or self.plan.culprits
            ):
                return result
        elif module.is_a("Sequential") and method == "forward":
            for child in module.children.values():
                value = self.module(replace(callee, node=None), child, arguments)
                untouched = (
                    not child.devices and child.package
                )  # so that a misplaced input is still traced to its source
                arguments = [
                    replace(arguments[0], value=value)
                    if untouched and arguments
                    else Operand(callee.scope, None, value)
                ]
            return arguments[0].value if arguments else None
        return self.layer(callee, module, arguments)

    def layer(self, callee: Operand, module: Module, arguments: Sequence[Operand]) -> Value | None:
        """A module whose code is not followed: it wants all its tensors and all its inputs on one device."""
        inputs = [t for argument in arguments if "length" not in argument.key for t in tensors_in(argument)]
        self._note_indices(module, inputs)
        placed = self.plan.placed.get(module.ident)
        homes = [placed] if placed and module.devices else [device for device in module.devices if device != "meta"]
        if not homes:
            result = self.combine(arguments, module.kind, "input") if not NO_CLASH.fullmatch(module.kind) else None
            return replace(result, ident=_tensor(inputs[0]).ident if len(inputs) == 1 else 0) if result else None
        on_gpu = [t for t in inputs if _tensor(t).device != "cpu"]
        device = next(
            (home for home in homes if home != "cpu"),
            _tensor(on_gpu[0]).device if on_gpu else self.interpreter.forced_device,
        )
        name = self.plan.name_of(module, callee.text or module.kind, whole=True)
        if "cpu" in homes and device != "cpu" and self.interpreter.is_watching:
            source = self.interpreter.outermost_name(on_gpu[0]) if on_gpu else name
            ModuleMender(self.plan, Want(device), source, self.interpreter.evaluate).mend(callee, module)
        dtype = (
            module.dtypes[0]
            if (len(module.dtypes) == 1 and "Norm" not in module.kind) or (self.plan.now and module.dtypes)
            else ""
        )
        for operand in inputs:
            tensor = _tensor(operand)
            cast = (
                dtype
                if self._formats_clash(tensor.dtype, dtype) and (module.package == "torch" or self.plan.now)
                else ""
            )
            if cast and self.interpreter.is_watching and self._is_odd_one_out(module, tensor.dtype):
                ModuleMender(self.plan, Want(dtype=tensor.dtype), name).mend(callee, module)
                dtype, cast = tensor.dtype, ""
            if (want := Want(device if tensor.device not in (device, "meta") else "", cast)) != Want():
                self.interpreter.clashing_layer = self.interpreter.clashing_layer or module
                self.require(operand, want, name, "input")
        result = Tensor(
            device=device, dtype=dtype or next((_tensor(t).dtype for t in inputs), ""), ident=-len(self.outputs) - 1
        )
        if self.interpreter.goal == "indices":
            sizes = (
                (part.constant(".out_features") or part.constant(".out_channels"), part.ident)
                for _, part in module.walk()
            )
            self.outputs[result.ident] = (
                [(size, ident) for size, ident in sizes if isinstance(size, int)] or [(0, 0)]
            )[-1]
        return result

    def _is_odd_one_out(self, layer: Module, dtype: str) -> bool:
        """Whether the rest of the layer's model is in the input's format, so that the layer is what should change."""
        location = self.plan.locate(layer.ident)
        return bool(location and isinstance(location.root, Module) and location.root.dtypes[0] == dtype)

    def _note_indices(self, module: Module, inputs: list[Operand]) -> None:
        if self.interpreter.goal != "indices":
            return
        if module.is_a(*CLASS_LOSSES):
            self._note_labels(inputs, module.constant(".ignore_index"))
        tables = [part for _, part in module.walk() if part.is_a("Embedding", "EmbeddingBag")]
        heads = [part for _, part in module.walk() if part.is_a("Linear")]
        for position, operand in enumerate(inputs):
            key, tensor = operand.key, _tensor(operand)
            if tables and (key == "input_ids" or (not key and position == 0)):
                self._note(tensor, tables[0].constant(".num_embeddings"), tables[0].ident, "token")
                for path, table in module.walk() if tensor.shape and len(tensor.shape) == 2 else ():
                    if table in tables and path.endswith(("position_embeddings", "wpe")):
                        positions = Tensor(device="cpu", extremes=(0, (tensor.shape or (0,))[-1] - 1))
                        self._note(positions, table.constant(".num_embeddings"), table.ident, "token")
            elif heads and key == "labels":
                self._note(tensor, heads[-1].constant(".out_features"), heads[-1].ident, "label")

    def _note_labels(self, inputs: Sequence[Operand], ignored: object) -> None:
        if (
            len(inputs) >= 2
            and self.interpreter.goal == "indices"
            and ignored not in (_tensor(inputs[1]).extremes or ())
        ):
            scores = _tensor(inputs[0])
            known = scores.shape[1] if scores.shape and len(scores.shape) > 1 else 0
            size, layer = self.outputs.get(scores.ident, (known, 0))
            self._note(_tensor(inputs[1]), size, layer, "label")

    def _note(self, indices: Tensor, size: object, layer: int, purpose: str) -> None:
        if indices.extremes and isinstance(size, int) and size:
            low, high = indices.extremes
            if high >= size or (low < 0 and (purpose, low) != ("label", IGNORED_LABEL)):
                self.plan.index_uses.append(IndexUse(indices, size, layer, "label" if purpose == "label" else "token"))

    def module_method(self, owner: Operand, module: Module, name: str, arguments: list[Operand]) -> Value | None:
        if name in ("to", "cuda", "cpu"):
            device = self._destination(name, arguments) or self.interpreter.current_device
            parts = [*(part for _, part in module.walk()), *(tensor for _, tensor in module.tensors())]
            self.plan.placed |= {part.ident: device for part in parts if part.ident}
            return module if module.ident else replace(module, devices=(device,) if module.devices else ())
        if name in ("train", "eval", "requires_grad_") and f".{name}" not in module.members:
            return module
        if MODULE_CHORES.fullmatch(name) or f".{name}()" in CASTS.values():
            return None
        return self.module(owner, module, arguments, name)

    # ---- Tensors' methods

    def _destination(self, method: str, arguments: Sequence[Operand]) -> str:
        if method == "cpu":
            return "cpu"
        for operand in arguments:
            if isinstance(operand.value, Tensor):
                return operand.value.device
            named = (
                operand.value.value if isinstance(operand.value, Constant) and operand.key in ("", "device") else None
            )
            if device := self.plan.resolve(named, self.interpreter.current_device):
                return device
        return self.interpreter.current_device if method == "cuda" else ""

    def tensor_method(self, owner: Operand, tensor: Tensor, name: str, arguments: list[Operand]) -> Value | None:
        formats = [getattr(a.value, "value", None) or getattr(a.value, "dtype", None) for a in arguments]
        if name in ("to", "cuda", "cpu", "type", "type_as"):
            if not all(isinstance(argument.value, Constant | Tensor) for argument in arguments):
                return None
            dtype = next((str(f) for f in formats if re.fullmatch(r"b?float\d+|u?int\d+|bool", str(f))), tensor.dtype)
            return replace(tensor, device=self._destination(name, arguments) or tensor.device, dtype=dtype)
        if cast := next((dtype for dtype, call in CASTS.items() if call == f".{name}()"), ""):
            return replace(tensor, dtype=cast, extremes=None)
        if name == "numpy":
            self.for_host([owner], ".numpy()")
            return Array(dtype=tensor.dtype, package="numpy")
        if name == "size" and tensor.shape is not None:
            return self.interpreter.dimension(tensor, arguments[0].value if arguments else None)
        if name in NOT_TENSORS:
            return None
        if name in KEEPS_VALUES:
            return replace(
                tensor,
                shape=None if tensor.shape else tensor.shape,
                dtype="int64" if name in ("long", "int") else tensor.dtype,
            )
        result = self.combine([owner] if NO_CLASH.fullmatch(name) else [owner, *arguments], name)
        reduced = name in ("sum", "mean", "max", "min", "norm", "std") and not arguments
        return (
            replace(result, shape=() if reduced else None, ident=tensor.ident if "softmax" in name else 0)
            if result
            else None
        )

    # ---- Libraries' functions

    def library(self, callee: Operand, library: Library, arguments: list[Operand]) -> Value | None:
        package, name = library.name.partition(".")[0], library.name.rpartition(".")[2]
        if package in HOST_LIBRARIES:
            self.for_host(arguments, callee.text)
            return Value(package=package)
        if package == "tqdm" and arguments:
            return arguments[0].value
        if package != "torch":
            return self.unknown(callee, arguments)
        if name == "is_available" and "cuda" in library.name:
            return Constant(value=self.interpreter.goal != "dtype" or None)
        if name == "device":
            return arguments[0].value if len(arguments) == 1 else None
        if name in ("pack_padded_sequence", "set_rng_state", "tensor_split"):
            wanted = [a for a in arguments if a.key == "lengths"] or arguments[name != "set_rng_state" :][:1]
            if wanted and isinstance(wanted[0].value, Tensor) and wanted[0].value.device != "cpu":
                self.require(wanted[0], Want("cpu"), name, "tensor")
            return self.combine(arguments[:1])
        if FACTORIES.fullmatch(name) and not (name == "normal" and any(map(tensors_in, arguments))):
            return self._factory(library, name, arguments)
        if ".nn." in library.name and name[0].isupper() and name != "Parameter":
            weighted = bool(WEIGHTED_LAYER.search(name)) and "Loss" not in name
            held = tuple({_tensor(t).device for argument in arguments for t in tensors_in(argument)})
            inner = tuple({device for a in arguments if isinstance(a.value, Module) for device in a.value.devices})
            home = self._destination("", [a for a in arguments if a.key == "device"]) or "cpu"
            return Module(
                kinds=(name,) if name != "Sequential" else (),
                package="torch",
                devices=(home,) if weighted else held + inner,
                members={".ignore_index": Constant(value=_ignored(arguments))},
                dtypes=("",) * weighted,
            )
        if name in CLASS_LOSSES:
            self._note_labels([t for argument in arguments for t in tensors_in(argument)], _ignored(arguments))
        if name.endswith("_like") and (like := self.combine(arguments[:1])):
            return replace(
                like, device=self._destination("", [a for a in arguments if a.key == "device"]) or like.device
            )
        if re.fullmatch(
            r"torch\.(nn\.functional\.|functional\.|linalg\.|_C\._\w+\.|autograd\.Variable)?\w*", library.name
        ) and not NO_CLASH.fullmatch(name):
            result = self.combine(arguments, name, "input" if re.search("loss|entropy", name) else "tensor")
            first = arguments[0].value if arguments else None
            return replace(result, ident=first.ident) if result and first and "softmax" in name else result
        return self.unknown(callee, arguments)

    def _factory(self, library: Library, name: str, arguments: list[Operand]) -> Tensor | None:
        options = {argument.key: argument.value for argument in arguments}
        if "device" in options and not isinstance(options["device"], Constant):
            return None
        data = arguments[0].value if arguments and name in ("tensor", "as_tensor", "from_numpy") else None
        device = self._destination(
            "cuda" if ".cuda." in library.name else "", [a for a in arguments if a.key == "device"]
        )
        dtype = (
            getattr(data, "dtype", "")
            if data or ("ensor" in name[1:] and name.islower()) or name == "from_numpy"
            else "float32"
        )
        if "dtype" in options or INTEGER_RESULTS.fullmatch(name) or name in ("DoubleTensor", "HalfTensor", "full"):
            dtype = str(getattr(options.get("dtype"), "value", ""))
        literal = arguments[0].node if arguments and name in ("tensor", "LongTensor") else None
        numbers = (
            [n.value for n in ast.walk(literal) if isinstance(n, ast.Constant)] if isinstance(literal, ast.List) else []
        )
        plain = numbers and all(type(n) is int for n in numbers) and re.fullmatch(r"[\d\s,\[\]]+", arguments[0].text)
        if (
            name == "arange"
            and isinstance(end := [a.value for a in arguments if not a.key][-1], Constant)
            and isinstance(end.value, int)
        ):
            return Tensor(device=device or "cpu", dtype=dtype, extremes=(0, end.value - 1))
        return Tensor(
            device=device or getattr(data, "device", "cpu"),
            dtype=dtype,
            shape=() if isinstance(data, Constant) else None,
            extremes=(min(numbers), max(numbers)) if plain else getattr(data, "extremes", None),  # type: ignore[type-var, arg-type]
            ident=data.ident if data else 0,
        )

    def unknown(self, callee: Operand, arguments: list[Operand]) -> Value | None:
        """Code that is not followed is suspected only when it is the very call that failed."""
        if not self.plan.now or self.plan.culprits:
            return None
        if self.interpreter.goal == "host":
            self.for_host(arguments, callee.text)
        elif models := [argument for argument in arguments if isinstance(argument.value, Module)]:
            assert isinstance(models[0].value, Module)
            self.layer(models[0], models[0].value, arguments)
        elif layer := self.interpreter.failed_layer:
            self.layer(replace(callee, node=None), layer, arguments)
        else:
            self.combine(arguments)
        return None
