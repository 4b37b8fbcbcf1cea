"""The measurements that `sandbox/run bench` makes."""
