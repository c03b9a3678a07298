"""ONNX Runtime, set up to compute each node as the file has it."""

import onnx
import onnxruntime
from onnxruntime.capi import onnxruntime_pybind11_state as runtime_errors

IR_VERSION = 10  # newer files use nothing more that matters here, yet a runtime may refuse them
RUNTIME_ERRORS = (
    runtime_errors.Fail,
    runtime_errors.InvalidArgument,
    runtime_errors.InvalidGraph,
    runtime_errors.NotImplemented,
    runtime_errors.RuntimeException,
)
_FATAL_ONLY = 4


def open_session(model: onnx.ModelProto) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = _FATAL_ONLY
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    # Otherwise it merges a QCDQ model's quantisers, and quantises weights that are floats.
    options.add_session_config_entry("session.disable_quant_qdq", "1")
    options.add_session_config_entry("session.disable_double_qdq_remover", "1")
    return onnxruntime.InferenceSession(
        model.SerializeToString(),
        options,
        providers=["CPUExecutionProvider"],
        # These fold scales into weights, which changes the rounding and so can flip a bit.
        disabled_optimizers=[
            "ConvAddFusion",
            "ConvBNFusion",
            "ConvMulFusion",
            "DivMulFusion",
            "MatMulAddFusion",
            "MatMul_BatchNormalization_Fusion",
            "MatmulBNFusion",
        ],
    )
