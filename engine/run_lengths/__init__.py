"""Mean times to false alarm, however long, and the delays that go with them."""
