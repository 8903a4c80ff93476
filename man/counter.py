"""Adds 1 to the number in counter.dat, as counter.c does."""

import bufpool

with bufpool.attach() as pool:  # The pool is $BUFPOOL_NAME.
    file = pool.open("counter.dat", "r+", create=True, durable=True)
    file.extend(8)  # A new file has no page 0.
    with file.write_page(0) as view:  # Undone by an exception or a death.
        view.cast("Q")[0] += 1
    file.sync()
