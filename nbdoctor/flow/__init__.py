"""Follows devices and number formats through the user's code, without running it.

It starts at the failure, with the live values of each frame, and goes on through the code that has yet to run. So it
finds the operands that clashed and those that would clash next, and plans one fix for all of them.

    interpreter, expressions    frames, statements and expressions, over descriptions instead of objects
    layer_calls, torch_calls    what torch's modules, methods and functions do with devices and formats
    clashes, index_check        which operands cannot go together
    mend_*, conversions         why an operand is where it is, and the smallest edit that moves it
"""
