"""Images and texts to features, and encoders to ONNX."""
