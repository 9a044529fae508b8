"""Class tables, label decoding, and pairing files into datasets."""
