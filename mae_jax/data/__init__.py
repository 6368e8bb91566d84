"""From video files to batches. The only users of TensorFlow, TFDS and PyAV."""
