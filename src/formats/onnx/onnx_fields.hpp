#pragma once

#include <cstdint>

// The field numbers of onnx.proto that are read, one namespace for each message.

// clang-format off
namespace tenspect {

namespace onnx_model {
inline constexpr std::uint32_t kIrVersion = 1, kProducerName = 2, kProducerVersion = 3, kDomain = 4,
    kModelVersion = 5, kDocString = 6, kGraph = 7, kOpsetImport = 8, kMetadataProps = 14,
    kTrainingInfo = 20, kFunctions = 25;
}
namespace onnx_training {
inline constexpr std::uint32_t kInitialization = 1, kAlgorithm = 2;
}
namespace onnx_function {
inline constexpr std::uint32_t kName = 1, kNode = 7, kAttributeDefault = 11;
}
namespace onnx_graph {
inline constexpr std::uint32_t kNode = 1, kInitializer = 5, kInput = 11, kOutput = 12,
    kSparseInitializer = 15;
}
namespace onnx_value_info {
inline constexpr std::uint32_t kName = 1, kType = 2;
}
namespace onnx_type {  // TypeProto, then the messages inside it
inline constexpr std::uint32_t kTensor = 1, kSequence = 4, kMap = 5, kOpaque = 7, kSparseTensor = 8,
    kOptional = 9;
inline constexpr std::uint32_t kElementType = 1, kShape = 2;
}
namespace onnx_shape {  // TensorShapeProto, then its Dimension
inline constexpr std::uint32_t kDimension = 1;
inline constexpr std::uint32_t kValue = 1, kSymbol = 2;
}
namespace onnx_node {
inline constexpr std::uint32_t kInput = 1, kOutput = 2, kName = 3, kOpType = 4, kAttribute = 5;
}
namespace onnx_attribute {
inline constexpr std::uint32_t kName = 1, kFloat = 2, kInt = 3, kTensor = 5, kGraph = 6,
    kFloats = 7, kInts = 8, kStrings = 9, kTensors = 10, kGraphs = 11, kReference = 21,
    kSparseTensor = 22, kSparseTensors = 23;
}
namespace onnx_tensor {
inline constexpr std::uint32_t kDims = 1, kDataType = 2, kSegment = 3, kFloatData = 4,
    kInt32Data = 5, kInt64Data = 7, kName = 8, kRawData = 9, kDoubleData = 10, kUInt64Data = 11,
    kExternalData = 13, kDataLocation = 14, kMetadataProps = 16;
}
namespace onnx_container {  // SequenceProto and OptionalProto
inline constexpr std::uint32_t kName = 1, kElementType = 2, kTensor = 3, kSequence = 5,
    kOptional = 7;
}
namespace onnx_sparse {
inline constexpr std::uint32_t kValues = 1, kDims = 3;
}
namespace onnx_opset {
inline constexpr std::uint32_t kDomain = 1, kVersion = 2;
}
namespace onnx_entry {
inline constexpr std::uint32_t kKey = 1, kValue = 2;
}

}  // namespace tenspect
// clang-format on
