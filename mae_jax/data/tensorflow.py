"""TensorFlow and TFDS, quiet and kept off the accelerators. Import them from here."""

import logging

import tensorflow as tf
import tensorflow_datasets as tfds

__all__ = ["tf", "tfds"]

tf.get_logger().setLevel("ERROR")
# TFDS warns about its own use of its own deprecated fields.
logging.getLogger("absl").addFilter(lambda record: "tensorflow_datasets" not in record.pathname)
for _kind in ("GPU", "TPU"):
    if tf.config.get_visible_devices(_kind):
        tf.config.set_visible_devices([], _kind)
