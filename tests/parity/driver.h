#pragma once

#include <string>

// Each writes safetensors files into `folder`, for the Python module of its name to compare.

/// Every op record's inputs, output and gradients.
void write_ops(const std::string& folder);

/// Every layer's weights, and its output, gradients and buffers in training.
void write_layers(const std::string& folder);

/// The weights that each optimizer and schedule reaches.
void write_optimizers(const std::string& folder);

/// Reads each .npy file of the folder, and writes it again in its place.
void rewrite_npy_files(const std::string& folder);

/// Trains the adapters of the folder's `start` for ten steps on its batch, and writes what they give before and after.
void run_lora(const std::string& folder);

/// Runs each of the ONNX nodes that the folder describes.
void run_onnx_nodes(const std::string& folder);

/// Does what the folder's job.json asks of a Hugging Face model.
void run_pretrained(const std::string& folder);

/// Likewise, of a pretrained tokenizer.
void run_tokenizer(const std::string& folder);
