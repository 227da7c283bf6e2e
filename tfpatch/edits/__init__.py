"""Bytes in, bytes out. Nothing here touches the disk or knows TensorFlow."""
