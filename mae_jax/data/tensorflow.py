"""TensorFlow and TFDS, quiet and kept off the accelerators. Import them from here."""

import tensorflow as tf
import tensorflow_datasets as tfds

__all__ = ["tf", "tfds"]

tf.get_logger().setLevel("ERROR")
for _kind in ("GPU", "TPU"):
    if tf.config.get_visible_devices(_kind):
        tf.config.set_visible_devices([], _kind)
