"""Record what a real NVIDIA machine does, as fixtures: `python record.py > NAME.json`.

Needs one GPU, a CUDA build of torch and pynvml. Snippets for libraries that are absent record their ImportError.
"""

import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pynvml

COUNT_DEVICES = """
import ctypes
cuda, count = ctypes.CDLL("libcuda.so.1"), ctypes.c_int()
code = cuda.cuInit(0)
cuda.cuDeviceGetCount(ctypes.byref(count))
print([code, count.value])
"""
MASKS = [
    *[
        "",
        "0",
        "1",
        "-1",
        "0,1",
        "1,0",
        "0,0",
        "0,-1,0",
        "0,1,0",
        "0,",
        ",0",
        " 0",
        "0 ",
        "0 1",
        "0;1",
        "0.0",
        "00",
        "+0",
    ],
    *["-0", "-", '"0"', "0 # gpu", "0gpu", "cuda:0", "[0]", "all", "none", "NoDevFiles", "GPU-", "GPU-zzzz", "MIG-x"],
    *["{uuid}", "{short}", "{upper}", "{short},{short}", "0,{short}", "{short},0", " {short}", "{uuid} "],
]
TORCH = "import os, torch; from torch import nn; import torch.nn.functional as F\n"
SNIPPETS = {
    "label-out-of-range": "F.cross_entropy(torch.randn(4, 5).cuda(), torch.tensor([1, 5, 2, 0]).cuda()).item()",
    "token-out-of-range": "nn.Embedding(10, 4).cuda()(torch.tensor([[1, 12]]).cuda()).cpu()",
    "token-then-linear": "nn.Linear(4, 4).cuda()(nn.Embedding(10, 4).cuda()(torch.tensor([[1, 12]]).cuda())).cpu()",
    "index-out-of-range": "torch.ones(3).cuda()[torch.tensor([7]).cuda()].cpu()",
    "bce-out-of-range": "F.binary_cross_entropy(torch.full((3,), 2.0).cuda(), torch.ones(3).cuda()).item()",
    "nan-probabilities": "torch.multinomial(torch.full((3,), float('nan')).cuda(), 1).item()",
    "out-of-memory": "keep = torch.empty(2**30, device='cuda'); torch.empty(2**38, device='cuda')",
    "hidden": "os.environ['CUDA_VISIBLE_DEVICES'] = '2'; torch.ones(1).cuda()",
    "repeated-mask": (
        "os.environ['CUDA_VISIBLE_DEVICES'] = '0,0'; print(torch.cuda.is_available()); torch.ones(1).cuda()"
    ),
    "mask-corrected-late": "os.environ['CUDA_VISIBLE_DEVICES'] = '2'; torch.cuda.is_available()\n"
    "os.environ['CUDA_VISIBLE_DEVICES'] = '0'; print(torch.cuda.is_available()); torch.ones(1).cuda()",
    "second-gpu": "torch.ones(1).to('cuda:1')",
    "fork": "import multiprocessing as mp; torch.cuda.is_available()\n"
    "p = mp.get_context('fork').Process(target=lambda: torch.ones(1).cuda()); p.start(); p.join()",
    "linear-input": "nn.Linear(2, 2).cuda()(torch.ones(1, 2))",
    "linear-model": "nn.Linear(2, 2)(torch.ones(1, 2).cuda())",
    "unbiased-linear-input": "nn.Linear(2, 2, bias=False).cuda()(torch.ones(1, 2))",
    "unbiased-linear-model": "nn.Linear(2, 2, bias=False)(torch.ones(1, 2).cuda())",
    "conv-input": "nn.Conv2d(1, 1, 1).cuda()(torch.ones(1, 1, 2, 2))",
    "conv-model": "nn.Conv2d(1, 1, 1)(torch.ones(1, 1, 2, 2).cuda())",
    "embedding-input": "nn.Embedding(2, 2).cuda()(torch.tensor([1]))",
    "embedding-model": "nn.Embedding(2, 2)(torch.tensor([1]).cuda())",
    "norm-model": "nn.LayerNorm(2)(torch.ones(1, 2).cuda())",
    "lstm-input": "nn.LSTM(2, 2).cuda()(torch.ones(1, 1, 2))",
    "labels": "F.cross_entropy(torch.randn(2, 5).cuda(), torch.tensor([1, 2]))",
    "sum": "torch.ones(2).cuda() + torch.ones(2)",
    "double": "nn.Linear(2, 2).cuda()(torch.ones(1, 2).double().cuda())",
    "half-conv": "nn.Conv2d(1, 1, 1).half().cuda()(torch.ones(1, 1, 2, 2).cuda())",
    "int-matmul": "torch.ones(2, 2).long().cuda() @ torch.ones(2, 2).long().cuda()",
    "numpy": "torch.ones(2).cuda().numpy()",
    "no-process-group": "nn.parallel.DistributedDataParallel(nn.Linear(2, 2).cuda())",
    "no-rank": "torch.distributed.init_process_group('nccl')",
    "no-compiler": "os.environ['CC'] = 'no-such-cc'; os.environ['TRITON_CACHE_DIR'] = '/tmp/fresh-triton'\n"
    "torch.compile(lambda x: x.sin() + 1)(torch.ones(4).cuda())",
    "allocator": "os.environ['PYTORCH_CUDA_ALLOC_CONF'] = 'expandable_segments:true'; torch.ones(1).cuda()",
    "cupy-out-of-memory": "import cupy; cupy.empty(2**38)",
    "cupy-hidden": "os.environ['CUDA_VISIBLE_DEVICES'] = ''; import cupy; cupy.ones(1)",
    "cupy-numpy": "import cupy, numpy; numpy.asarray(cupy.ones(1))",
    "jax-out-of-memory": (
        "os.environ['XLA_PYTHON_CLIENT_PREALLOCATE'] = 'false'; import jax.numpy as n; n.ones(2**36).sum()"
    ),
    "jax-hidden": "os.environ['CUDA_VISIBLE_DEVICES'] = ''; import jax; jax.devices('gpu')",
    "lightning-hidden": (
        "os.environ['CUDA_VISIBLE_DEVICES'] = ''; import lightning; lightning.Trainer(accelerator='gpu')"
    ),
    "lightning-two": "import lightning; lightning.Trainer(accelerator='gpu', devices=2)",
    "triton-cpu-pointer": "open('/tmp/k.py', 'w').write('import triton, triton.language as tl\\n@triton.jit\\n"
    "def k(p):\\n    tl.store(p, 1.0)\\n'); import sys; sys.path.append('/tmp'); import k; k.k[(1,)](torch.ones(1))",
}


def output(code, **env):
    done = subprocess.run([sys.executable, "-c", code], env=os.environ | env, capture_output=True, text=True)
    return re.sub(r'File "[^"]*/(site-packages|lib/python)', r'File "/\1', done.stdout + done.stderr)


def main():
    pynvml.nvmlInit()
    gpu = pynvml.nvmlDeviceGetHandleByIndex(0)
    uuid = pynvml.nvmlDeviceGetUUID(gpu)
    names = {"uuid": uuid, "short": uuid[:12], "upper": uuid.upper()}
    with ThreadPoolExecutor(8) as pool:
        masks = pool.map(lambda mask: output(COUNT_DEVICES, CUDA_VISIBLE_DEVICES=mask.format(**names)), MASKS)
        errors = pool.map(lambda code: output(TORCH + code)[-4000:], SNIPPETS.values())
        recording = {
            "gpu": pynvml.nvmlDeviceGetName(gpu),
            "driver": pynvml.nvmlSystemGetDriverVersion(),
            "torch": output("import torch; print(torch.__version__)").strip(),
            "masks": dict(zip(MASKS, map(json.loads, masks), strict=True)),
            "errors": dict(zip(SNIPPETS, errors, strict=True)),
        }
    print(json.dumps(recording, indent=1))


if __name__ == "__main__":
    main()
