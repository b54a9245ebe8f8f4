"""How libraries word each kind of symptom, from torch 0.4 on.

A wording is a regular expression over squashed text (see `cleaning.squash`): case, blanks and quotes do not count.
Alternatives go inside a group, and the plain words outside groups are looked for first. `{name:kind}` captures
a detail, and `~` skips a little text. A trailing ` => name=value` states details that the wording implies;
`weak=yes` marks a warning that programs survive, which counts only when no other symptom does.
"""

CAPTURES = {
    "device": r"cpu|meta|(?:cuda|mps|xpu|xla|hip)(?::\d\d(?!\d)|:\d)?",
    "type": r"[a-z0-9.:_]{3,30}?",
    "float": r"(?:torch\.|struct|c10::|at::|cuda\.?|cpu|mps){0,3}(?:bfloat16|float16|float32|float64|half|float|double|bf16|f16|f32)(?:tensor|type)?",
    "number": r"\d{1,9}",
    "version": r"\d{1,3}\.\d{1,3}",
    "size": r"[\d.,]{1,20}(?:[kmgt]i?b|bytes)",
    "name": r"[\w.:]{1,80}?",
    "status": r"(?:alloc|execution)_failed|(?:internal|mapping)_error|not_(?:initialized|supported)|bad_param|invalid_value",
    "library": r"lib(?:cu|nv|nccl|npp)[a-z_]{1,24}\.so(?:\.\d{1,2}){0,2}|(?:cu|nv)[a-z_]{1,24}64_\d{1,3}\.dll",
}

WORDINGS = {
    # ---- CUDA does not start
    "no-device": (
        "no CUDA-capable device is detected", "No (CUDA|HIP) GPUs are available", "CUDA_ERROR_NO_DEVICE",
        "(cuda|hip)ErrorNoDevice", "no ROCm-capable device is detected",
    ),
    "no-driver": (
        "Found no NVIDIA driver on your system", "couldn't communicate with the NVIDIA driver",
        r"libcuda\.so(\.1)?: cannot open shared object", r"Failed to (dlopen|load|open) libcuda\.so",
        r"libnvidia-ml\.so(\.1)?: cannot open shared object", "NVML Shared Library Not Found",
        "NVMLError_(DriverNotLoaded|LibraryNotFound)", "nvml error: driver not loaded",
        "nvidia-smi: (command )?not found", "nvidia-smi is not recognized as", "CUDA driver library cannot be found",
        r"libcuda\.so cannot (be )?found",
    ),
    "no-cuda-build": (
        "Torch not compiled with CUDA enabled", "PyTorch was compiled without CUDA support", "PyTorch is not linked with support for cuda",
        "torch._C has no attribute _cuda_[a-z]{1,20}", "Cannot (initialize CUDA|get CUDA generator) without ATen_cuda library",
        r"type torch\.cuda\.[a-z]{1,10}Tensor not available", "torch.cuda.Stream requires CUDA support",
    ),
    # A library found no GPU, and does not say why.
    "no-gpu": (
        "No supported gpu backend found", "GPUs requested but none are available", "CUDAAccelerator cannot run on your system",
        "You requested GPUs?:~But your machine only has: \\[\\]", "Invalid CUDA device=~requested",
        "CUDA unavailable, invalid device", "cannot find any torch accelerator", "A GPU (or Intel XPU )?is needed for quantization", "Unsloth: No NVIDIA GPU found",
        "SystemError: GPU device not found", "no platforms that are instances of gpu are present",
        "(FP16 )?Mixed precision training with AMP or APEX~can only be used on CUDA", "fp16 mixed precision requires a GPU",
        "ProcessGroupNCCL is only supported with GPUs, no GPUs found", "Failed to infer device type",
        r"0 active drivers \(\[\]\)", "there are no visible CUDA devices on this machine", "CUDA is required but not available",
        r"torch\.cuda\.is_available\(\) should be True but is False", "Error: CUDA (is )?(not |un)available",
        "Unsloth currently only works on NVIDIA", "FlashAttention[0-9]? has been toggled on~not available on CPU",
        "No visible GPU devices", "No GPU detected! Check your CUDA paths", "torch.cuda.is_available\\(\\)[.:]? AssertionError",
    ),
    # Printed at start-up and survived. It counts only when nothing else went wrong.
    "fell-back": (
        "failed call to cuInit:~CUDA_ERROR_NO_DEVICE => weak=yes", "No GPU/TPU found, falling back to CPU => weak=yes",
        "User provided device_type of cuda, but CUDA is not available => weak=yes",
    ),
    "container": (
        "The NVIDIA Driver was not detected", "could not select device driver~with capabilities:~gpu",
        "unknown or invalid runtime name: nvidia", "Unknown runtime specified nvidia", "unresolvable CDI devices nvidia",
        r"nvidia-container-cli: initialization error: (load library failed|WSL environment detected)",
    ),
    "nvml-unknown": ("Failed to initialize NVML: Unknown Error", "NVMLError_Unknown"),
    "old-driver": (
        r"NVIDIA driver on your system is too old( \(found version {found:number}\))?",
        "the provided PTX was compiled with an unsupported toolchain", "CUDA_ERROR_UNSUPPORTED_PTX_VERSION",
        "cudaErrorUnsupportedPtxVersion", r"Unsupported \.version [\d.]{3,5}; current version is",
        "API call is not supported in the installed CUDA driver", "unsatisfied condition: cuda=[0-9.]{2,5}",
    ),
    # Error 35, which a missing driver gives too.
    "insufficient-driver": ("CUDA driver version is insufficient for CUDA runtime version", "cudaErrorInsufficientDriver"),
    "driver-mismatch": (
        "Driver/library version mismatch", "LibRmVersionMismatch", "LIB_RM_VERSION_MISMATCH", "NVML/RM version mismatch",
        "unsupported display driver / cuda driver combination", "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH", "cudaErrorSystemDriverMismatch",
        r"kernel version [\d.]{3,12} does not match DSO version",
    ),
    "forward-compatibility": ("forward compatibility was attempted on non supported HW", "COMPAT_NOT_SUPPORTED_ON_DEVICE", "cudaErrorCompatNotSupportedOnDevice"),
    "gpu-lost": (
        "CUDA unknown error", "CUDA (runtime )?error(\\(\\d{2,3}\\))?: unknown error", "CUDA_ERROR_UNKNOWN", "cudaErrorUnknown",
        "Unable to determine the device handle for", "GPU is lost", "fallen off the bus", "No devices were found",
        "uncorrectable (ECC|NVLink) error", "CUDA_ERROR_ECC_UNCORRECTABLE", "GPU requires reset", "CUDA driver initialization failed",
        "(capable )?device\\(?s\\)? (is/)?are busy or unavailable => why=busy", "cudaErrorDevicesUnavailable => why=busy",
        "(Error 802:|CUDA error:) system not yet initialized => why=fabric", "CUDA_ERROR_SYSTEM_NOT_READY => why=fabric",
        "Unexpected error from cudaGetDeviceCount~Error (?!80[234]|101|34|35|100)\\d{1,3}:",
        "the launch timed out and was terminated => why=timeout", "GPU access blocked by the operating system",
    ),
    "bad-index": (
        "(CUDA|HIP) (runtime )?error(\\(\\d{2,3}\\))?: invalid device ordinal", "Error 101: invalid device ordinal => start=yes",
        "(cuda|hip)ErrorInvalidDevice(?![a-z]{0,1}unction)", "CUDA_ERROR_INVALID_DEVICE", "(Assertion|Value)Error: Invalid device id",
        r"You requested gpus?:~But your machine only has: \[\d", "device = 0 && device < num_gpus", "devices but this machine only has",
        r"device {index:number} is not visible \(CUDA_VISIBLE_DEVICES", "Device {index:number} is not recognized, available devices",
        r"Invalid device argument \d*: did you call init",
    ),
    "tpu-failure": (
        "Missing XLA configuration", "TPU initialization failed", "Unable to initialize backend tpu", "The TPU is already in use",
        r"open\(/dev/(accel|vfio/)\d\): (Device or resource busy|Operation not permitted)", "Failed to get global TPU topology",
        r"\$?PJRT_DEVICE is not set", "Failed to connect to (client mesh master|the Tensorflow master)", "No TPU devices were found",
        "InitializeComputationClient\\(\\) can only be called once", "Runtime is already initialized. Do not use the XLA device",
        "XLAAccelerator cannot run on your system", "Please provide a TPU Name to connect to", "KeyError: COLAB_TPU_ADDR",
    ),
    "shared-memory": (
        "unable to write to file </torch_", "insufficient shared memory", "DataLoader's workers are out of shared memory",
        r"DataLoader worker \(pid \d+\) is killed by signal: Bus error", r"unable to (allocate|open) shared memory(\(shm\))?~torch_",
        r"Error while (creating|attaching to) shared memory segment /dev/shm", "Couldn't open shared file mapping",
        r"(SemLock|/dev/shm|shared_memory|multiprocessing/(synchronize|heap)\.py)~No space left on device",
    ),
    # ---- The install
    "wrong-architecture": (
        "no kernel image is available for execution", "cudaErrorNoKernelImageForDevice", "hipErrorNoBinaryForGpu", "CUDA_ERROR_NO_BINARY_FOR_GPU",
        "invalid device function", "cudaErrorInvalidDeviceFunction", "too old to be supported by the triton GPU compiler",
        r"sm_{capability:number} is not compatible with the current PyTorch installation", "PyTorch no longer supports this GPU",
        "Minimum and Maximum cuda capability supported by this version", "does not include kernels for this GPU", "CUBLAS_STATUS_ARCH_MISMATCH",
        "CUDNN_STATUS_(NOT_SUPPORTED_)?ARCH_MISMATCH", "Value sm_[0-9a]{2,4} is not defined for option gpu-name",
    ),
    "companion": (
        "operator {package:name}::(nms|roi_align) does not exist => package=torchvision", "Couldn't load custom C\\+\\+ ops => package=torchvision",
        "PyTorch and {package:name} were compiled with different CUDA", "partially initialized module torchvision~has no attribute extension => package=torchvision",
        r"Could not run torchvision::[a-z_]{1,20} with arguments from the CUDA backend => package=torchvision",
        r"undefined symbol: _ZN?K?(2at|3c10|5torch|6caffe2|4c10d)", "undefined symbol: (aoti_)?torch_",
        "xFormers wasn't buil[dt] with CUDA support => package=xformers", r"xFormers can't load C\+\+/CUDA extensions => package=xformers weak=yes",
        "Could not (find|load) (the )?bitsandbytes (CUDA binary|native library) => package=bitsandbytes weak=yes",
        "Configured CUDA binary not found at => package=bitsandbytes", "libbitsandbytes_cpu.so: undefined symbol => package=bitsandbytes",
        "CUDA Setup failed despite (GPU|CUDA) being available => package=bitsandbytes", "cannot import name~from triton\\. => package=triton",
        r"lib(torch|c10)_(cuda|hip)(_cu|_cpp)?\.so: cannot open shared object", "DLL load failed while importing (flash_attn|_C_flashattention)",
        "Could not load this library:~libtorchaudio => package=torchaudio", "Not compiled with (GPU|CUDA) support",
    ),
    "library": (
        r"(?!libcuda\.|libnvinfer|libnvidia){library:library}: cannot open shared object file",
        r"{library:library}: undefined symbol", r"version {library:library} not defined in file",
        r"undefined symbol: (__nvJitLink|nccl|cublas|cudnn|cuda[GL])", r"Could not (load library|locate) (lib)?(cudnn|cublas|zlibwapi)",
        "Unable to load any of .libcudnn", r"Error loading~(cudnn|cublas|cufft|cusparse|_cuda|_nvrtc)[a-z_0-9]{0,30}\.dll or one of its dependencies",
        r"Library {library:library} is not found or cannot be loaded", r"{library:library}~not found in the system path",
        r"lib(cublas|cudnn)\.so\.?\[0-9\] not found in the system path", "The cu(SPARSE|DNN|BLAS|SOLVER|FFT|PTI) library was not found", "Unable to load cu(SPARSE|DNN|BLAS|SOLVER|FFT|PTI)",
        "cuDNN version (incompatibility|mismatch)", "Loaded runtime CuDNN library:~but source was compiled with",
        "CUDNN_STATUS_(SUBLIBRARY_)?(VERSION_MISMATCH|LOADING_FAILED)", "CUDA driver is a stub library", "CUDA_ERROR_STUB_LIBRARY",
        "Function cu[a-z0-9_]{3,40} not found", r"failed to open libnvrtc-builtins", "Outdated cu(DNN|BLAS|SOLVER|SPARSE|FFT|da) installation found",
        "Failed to create CUDAExecutionProvider", "CUDA_PATH is set but CUDA wasn't able to be loaded",
    ),
    # TensorFlow's notice. It is start-up noise unless TensorFlow has found a GPU.
    "library-notice": (r"Could not load dynamic library (?!libcuda\.|libnvinfer|nvcuda){library:library}",),
    "toolchain": (
        "CUDA_HOME (environment variable is not set|does not exist) => tool=nvcc", "nvcc(: (command )?| was )not found => tool=nvcc",
        "No such file or directory: [a-z0-9/._:-]{0,80}nvcc => tool=nvcc", "Failed to find C compiler => tool=cc", "No working C\\+\\+ compiler found => tool=cc",
        r"The detected CUDA version \({nvcc:version}\) mismatches the version that was used to compile( PyTorch \({torch:version}\))? => tool=version",
        "Installed CUDA version {nvcc:version} does not match the version torch was compiled with => tool=version",
        "Cuda extensions are being compiled with a version of Cuda that does not match => tool=version",
        "Unsupported gpu architecture compute_ => tool=version", "unsupported (GNU|Microsoft Visual Studio) version => tool=cc",
        "Ninja is required to load C\\+\\+ extensions => tool=ninja", r"Python\.h: No such file or directory => tool=headers",
        r"(cuda|cuda_runtime|cuda_runtime_api|cusparse|cublas_v2)\.h: No such file or directory => tool=nvcc", "Cannot find a working triton installation => tool=triton",
        "libdevice not found at => tool=nvcc", "Can't find libdevice directory => tool=nvcc", "(Cannot find|Couldn't invoke) ptxas => tool=nvcc",
        "Compiler: cl is not found => tool=cc", r"Cannot find compiler cl\.exe => tool=cc", "InductorError: FileNotFoundError => tool=cc",
        "No CMAKE_CUDA_COMPILER could be found => tool=nvcc", "cannot find -lcuda => tool=nvcc",
    ),
    "missing-module": ("No module named torch(?!vision|audio|text|metrics|summary|info|_|\\.)",),
    # ---- The process
    "stale-import": (
        "Only a single TORCH_LIBRARY can be used to register the namespace", "function _has_torch_function already has a docstring",
        "Allocator backend parsed at runtime != allocator backend parsed at load time", "config\\[i\\] == get\\(\\)-name\\(\\) INTERNAL ASSERT",
        "generic_type: (type|cannot initialize type) (_CudaDeviceProperties|RpcBackendOptions)",
    ),
    "allocator-setting": (
        "CachingAllocator option {option:name}(too small|must be)", "Unrecognized CachingAllocator option", "in ConfigTokenizer",
        "Unrecognized key {option:name} in (CUDA|Accelerator) allocator config", "garbage_collect_threshold (is invalid|too)",
        "Unknown allocator backend", "Expected a single True/False argument for", "Error parsing~PYTORCH_(CUDA_)?ALLOC_CONF",
    ),
    "fork": (
        "Cannot re-initialize (CUDA|XPU) in forked subprocess", "CUDA has been initialized before the notebook_launcher",
        "Lightning can't create new processes if CUDA is already initialized", "Could not start distributed process. Libraries known to initialize",
        "To launch a multi-GPU training from your notebook, you need to avoid running any instruction using",
        "in DataLoader worker process.{0,3000}?CUDA error: initialization error",
    ),
    "not-initialised": ("CUDA (runtime )?error(\\(3\\))?: initialization error", "cudaErrorInitializationError"),
    "distributed": (
        "Default process group (has not been|is not) initialized => why=group", "trying to initialize the default process group twice => why=twice",
        "environment variable (RANK|WORLD_SIZE|MASTER_ADDR|MASTER_PORT) expected, but not set => why=group", "KeyError: (LOCAL_RANK|WORLD_SIZE) => why=group",
        "The server socket has failed to (listen|bind) => why=port", "(TCPStore|init_process_group|rendezvous).{0,600}?Address already in use => why=port",
        "Duplicate GPU detected => why=duplicate", "Distributed package doesn't have (NCCL|MPI) built in => why=backend",
        "is not compatible with an interactive environment => why=notebook", "NCCL error (in|\\d|:) => weak=yes",
        "nccl(SystemError|InternalError|InvalidUsage|UnhandledCudaError|RemoteError) => weak=yes", "Watchdog caught collective operation timeout => weak=yes", "The client socket has (failed to connect|timed out) => why=port", "use_libuv was requested but PyTorch => why=backend",
        "unrecognized arguments: --local[-_]rank", "No backend type associated with device type cpu => why=backend",
    ),
    # ---- Placement. `input`, `weight` and `other` are devices; `argument` says what `other` is.
    "mixed": (
        r"Input type \({input:type}\) and (weight|bias) type \({weight:type}\) should be the same",
        r"found at least two devices, {first:device} and {other:device}!?(\(when checking arg[a-z]{3,6} for argument {argument:name} in method {operation:name}\))?",
        r"but got {argument:name} is on {other:device}, different from other tensors on {first:device}( \(when checking argument in method {operation:name}\))?",
        r"Expected object of (backend|device type|type) {first:type} but (got|found) (backend|device type|type) {other:type} for (sequence element \d+ in sequence )?argument (at position )?#\d {argument:name}(?=in call|[^a-z0-9_]|$|(?<=index)|(?<=mat1)|(?<=mat2)|(?<=weight)|(?<=target)|(?<=other)|(?<=self))",
        r"Input and parameter tensors are not at the same device(, found input tensor at {input:device} and parameter tensor at {weight:device})?",
        "Input and hidden tensors are not at the same device(, found input tensor at {first:device} and hidden tensor at {other:device})?",
        r"to have the same device as tensor for argument #\d~but device {first:number} does not equal {other:number}",
        r"module must have its parameters and buffers on device {input:device} \(device_ids\[0\]\) but found one of them on device: {weight:device}",
        "All input tensors must be on the same device(. Received {first:device} and {other:device})?", "Expected all tensors to be on the same device",
        "arguments are located on different GPUs => first=cuda:0 other=cuda:1", r"all tensors must be on devices\[0\] => first=cuda:0 other=cuda:1",
        "Broadcast function not implemented for CPU tensors => input=cuda weight=cpu", r"indices should be either on cpu or on the same device as the indexed tensor",
        "expected (device|backend|type) {first:type}( and dtype [a-z]{3,8})? but got (device |backend )?{other:type}(?=and dtype|[^a-z0-9.:]|$|(?<=tensor)|(?<=cpu)|(?<=cuda:\\d))",
        r"Tensor for (argument #\d )?{argument:name} is on CPU,~expected (it|them) to be on GPU => first=cuda other=cpu",
        "Placeholder storage has not been allocated on MPS device => input=cpu weight=mps", "is on cpu but expected on mps => first=mps other=cpu",
        "Input tensor is not an XLA tensor => first=xla other=cpu", "Input, output and indices must be on the current device => first=cuda other=cpu",
        r"Tensor on device {other:device} is not on the expected device {first:device}", r"cannot be accessed from Triton \(cpu tensor => first=cuda other=cpu",
        r"Expected [a-z_.]{1,20}\.is_cuda\(\) to be true, but got false => first=cuda other=cpu", "(Runtime|Value)Error: [a-z_]{1,20} must be (a CUDA tensor|on CUDA) => first=cuda other=cpu",
        "(expected|expect) (self and mask|both inputs|condition, x and y|all tensors) to be on (the )?same device", "Attempted to set the storage of a tensor on device {first:device} to a storage on different device",
        r"Unhandled FakeTensor Device Propagation~found two different devices {first:device}, {other:device}", "All input tensors need to be on the same GPU => first=cuda other=cpu",
        "Encountered different devices in metric calculation => input=cuda weight=cpu", r"returned an invalid gradient at index \d - expected (device|type) {first:device} but got {other:device}",
        "Received incompatible devices for jitted computation", "Expected (tensor to have|a tensor with) {first:device} Backend, but got tensor with {other:device} Backend",
    ),
    "amp-on-cpu": (
        r"Found (param|buffer) {parameter:name} with type torch\.[a-z]{3,8}Tensor, expected torch\.cuda",
        r"When using amp\.initialize, you need to provide a model with (parameters|buffers)",
    ),
    "optimizer-state": (
        "If capturable=(False|True),~state_steps (should not be|must be)", "Tensors of the same index must be on the same device and the same dtype",
        "params, grads, exp_avgs, and exp_avg_sqs must have same dtype, device", "fused=True requires all the params to be",
        r"(exp_avg(_sq)?|square_avg|state_sum|buf)\.(mul_|lerp_|addcmul_)\(.{0,200}?Error: expected (all tensors|object of|device|type|backend)",
    ),
    "checkpoint": (
        "Attempting to deserialize object on (a )?(CUDA|MPS|XPU) device( {index:number})?", "don't know how to restore data location of torch",
    ),
    "to-numpy": (
        "can't convert {device:device} (device type )?tensor to numpy", "Implicit conversion to a NumPy array is not allowed => library=cupy",
        "Implicit conversion to a host NumPy array via __array__ is not allowed => library=cupy",
    ),
    "needs-cpu": (
        "lengths argument should be a 1D CPU int64 tensor => what=lengths", "only dense CPU tensors can be pinned => what=pin",
        "RNG state must be a torch.ByteTensor => what=state", "batch_sizes should always be on CPU => what=lengths",
        "tensor_split expected tensor_indices_or_sections to be on cpu => what=indices", "_share_(fd|filename)_: only available on CPU => what=share",
        r"legacy constructor expects device type: cpu but device type: (cuda|mps) was passed => what=constructor",
    ),
    "generator": (
        "Expected a {wanted:device}(:\\d)? (device type for )?generator (device )?but found {found:device}",
        "Cannot generate a {wanted:device} tensor from a generator of type {found:device}",
    ),
    "meta": (
        "Cannot copy out of meta tensor", "cannot be called on meta tensors", "is on the meta device, we need a value",
        "with arguments from the Meta backend", "some parameters are on the meta device\\.(?!because)",
    ),
    "not-movable": (
        r"(\.to|\.cuda|\.half|\.float|cuda)(\(\))? is not supported for (4-bit|8-bit|quantized|HQQ)", "You can't move a model that has some modules offloaded",
        "You can't train a model that has been loaded (in 8-bit|with device_map)", "has been loaded with accelerate and therefore cannot be moved",
        "You cannot cast a (bitsandbytes|GPTQ) model", "Some modules are dispatched on the CPU or the disk => why=room",
        "activated (sequential model offloading|a device mapping strategy)", "You are trying to offload the whole model to the disk => why=room",
    ),
    # ---- Precision. Integer mix-ups are bugs in the data, not faults of a device.
    "dtype": (
        "must have the same dtype, but got {first:float} and {other:float}", "mat1 and mat2 must have the same dtype(?!,but)",
        "to have the same dtype, but got: {first:float} != {other:float}", "expected scalar type {first:float} but (found|got) {other:float}",
        "Expected object of scalar type {first:float} but got scalar type {other:float}", "Found dtype {first:float} but expected {other:float}",
        r"to have the same type as tensor for argument~but type {first:float} does not equal {other:float}",
        "Expected query, key, and value to have the same dtype", "source and destination dtypes match, got {first:float} for the destination and {other:float}",
        r"mixed dtype \(CPU\): (expect|all inputs)", "input must have the type {first:float}, got type {other:float}",
        r"RNN input dtype \({first:float}\) does not match weight dtype \({other:float}",
        "Input and parameter tensors are not the same dtype", "expected dtype {first:float} (for [a-z]{1,8} )?but got dtype {other:float}",
        "was expected to be a {first:float} tensor but is a {other:float} tensor", "Attention bias and Query/Key/Value should (be on the same device|have the same dtype)",
        "invalid dtype for bias - should match query's dtype", "FlashAttention only supports? fp16 and bf16 data type", "Tensors must have same dtype: {first:float}",
    ),
    "precision": (
        "does not support bfloat16 => format=bfloat16", "Your setup doesn't support bf16 => format=bfloat16", "Bfloat16 is only supported on GPUs with => format=bfloat16",
        "un-?supported (dtype|scalartype):? (torch.)?bfloat16 => format=bfloat16", "bf16 mixed precision requires => format=bfloat16", "BFloat16 is not supported on MPS => format=bfloat16",
        r"Feature (\.bf16|cvt[a-z0-9. ]{0,20}bf16[a-z0-9. ]{0,10}) requires \.target sm_ => format=bfloat16", "does not support bfloat16 compilation natively => format=bfloat16",
        "Flash Attention[0-9]? only supports Ampere GPUs or newer => format=flash-attention", "Expected is_sm80( is_sm90)? to be true => format=flash-attention",
        "Cannot convert a MPS Tensor to float64 => format=float64", "MPS framework doesn't support float64 => format=float64",
        "type fp8e4nv not supported in this architecture => format=float8", "_scaled_mm is only supported on CUDA devices with => format=float8",
        "FP8 quantized models is only supported on GPUs => format=float8", "tf32 requires Ampere or a newer GPU => format=tf32",
        "Requested (float16|bfloat16|int8_float16) compute type, but the target device => format=float16", "is not supported for the current GPU. Minimum capability => format=quantised",
        "(?<!unscale_cuda)not implemented for {format:float}(?<=half|at16)",
    ),
    "amp": (
        "are unsafe to autocast => why=loss", "Attempting to unscale FP16 gradients => why=half", "non_finite_check_and_unscale_cuda not implemented for BFloat16 => why=bfloat16",
        "No inf checks were recorded => why=order", r"unscale_\(\) (has already been called on this optimizer|is being called after step) => why=order",
        r"step\(\) has already been called since the last update\(\) => why=order", "Attempted (step|unscale_|update) but _scale is None => why=order",
        r"When using amp\.initialize, you do not need to call \.half\(\) => why=half", "A given optimizer should only be passed through amp.initialize once => why=order",
    ),
    "operator": (
        "Could not run (?!torchvision){operator:name} with arguments from the (?!meta){backend:name} backend",
        "The operator {operator:name} is not current(ly)? implemented for the MPS device => backend=MPS", "is not (yet )?supported on (the )?MPS => backend=MPS",
        "(addmm|baddbmm|bmm|addmv_impl|dot)(_cuda)? not implemented for (Long|Int|Short|Char|Byte|Bool) => backend=CUDA operator=matmul",
        "MPS (device )?does not support => backend=MPS", "Could not satisfy explicit device specification~no supported kernel for GPU => backend=GPU",
        "No registered [a-z0-9]{1,40} OpKernel for (XLA_)?[GT]PU(_JIT)? devices => backend=GPU", "does not have a deterministic implementation => backend=deterministic",
    ),
    # ---- Execution
    "out-of-memory": (
        r"(CUDA|HIP|XPU) out of memory(\. Tried to allocate {request:size})?", "MPS backend out of memory",
        r"(CUDA|HIP) (runtime |driver )?(error|failure) (\(?2\)?)?: out of memory", "CUDA_ERROR_OUT_OF_MEMORY", "cudaErrorMemoryAllocation", "hipErrorOutOfMemory",
        "OOM when allocating tensor with shape", "ResourceExhaustedError:~failed to allocate memory", "RESOURCE_EXHAUSTED:~(Out of memory|Ran out of memory|Attempting to (allocate|reserve))",
        "Out of memory allocating {request:size}", "No available memory for the cache blocks", r"Allocator \(GPU_\d_bfc\) ran out of memory",
        "larger than the (maximum number of tokens that can be stored in|available) KV cache", "Free memory on device~is less than desired GPU memory",
        "OutOfMemoryError: Allocation on device", "cudaMalloc failed: out of memory", "CUDA failed with error out of memory", "Dst tensor is not initialized",
        "Ran out of memory in memory space hbm", r"Triton Error \[CUDA\]: out of memory",
    ),
    "memory-figures": (
        "GPU {index:number} has a total capaci?ty of {total:size} of which {free:size} is free(~this process has {process:size})?~Of the allocated memory {allocated:size} is allocated by PyTorch,(and )?{cached:size} is reserved",
        r"\(GPU {index:number}; {total:size} total capacity; {allocated:size} already allocated; {free:size} free;~({reserved:size} reserved|{cached:size} cached)",
    ),
    "assert": (
        r"Assertion (t|cur_target) = 0 && (t|cur_target) < n_classes failed => what=label", "Assertion srcIndex < srcSelectDimSize failed => what=token",
        r"thread: \[[\d,]{5,12}\] Assertion~(vectorized gather kernel index out of bounds) => what=token", r"thread: \[[\d,]{5,12}\] Assertion~index out of bounds => what=index",
        r"Assertion (input|target)(_val)? = (zero|0\.?) && (input|target)(_val)? <= (one|1\.?) failed => what=probability", "Assertion probability tensor contains either => what=nan",
        "device-side assert triggered", "cudaErrorAssert", "CUDA_ERROR_ASSERT",
    ),
    "illegal-access": (
        "an illegal (memory access|instruction) was encountered", "CUDA_ERROR_(ILLEGAL_ADDRESS|LAUNCH_FAILED|MISALIGNED_ADDRESS)", "cudaErrorIllegal(Address|Instruction)",
        "(error|\\)): misaligned address", "unspecified launch failure", "Memory access fault by GPU node",
    ),
    "library-status": (
        "CUBLAS_STATUS_{status:status}", "CUDNN_STATUS_{status:status}", "CUSOLVER_STATUS_{status:status}", "CUSPARSE_STATUS_{status:status}",
        "cuFFT error: CUFFT_",
        "Unable to find a valid cuDNN algorithm", "(GET|FIND) was unable to find an engine to execute this computation", "Failed to get convolution algorithm",
        "cublas runtime error", "Blas x?GEMM launch failed", "DNN library (initialization failed|is not found)", "miopenStatus[a-z]{3,20}Error", "HIPBLAS_STATUS_",
    ),
    # ---- Context, which is no finding by itself
    "in-replica": ("in replica {index:number} on device",),
    "in-worker": ("in DataLoader worker process",),
    "gpu-found": ("Found device \\d with properties",),
}  # fmt: skip

CONTEXT = frozenset({"in-replica", "in-worker", "gpu-found", "memory-figures"})
