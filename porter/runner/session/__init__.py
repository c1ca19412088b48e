"""What runs inside one pytest process: collection, the device, and the outcome of each test."""
