"""Follows devices and number formats through the user's code, without running it.

It starts at the failure, with the live values of each frame, and goes on through the code that has yet to run. So it
finds the operands that clashed and those that would clash next, and plans one fix for all of them.

    interpreter  statements and expressions, over descriptions instead of objects
    calls        what torch's functions, methods and layers do with devices and formats
    mend_*       why an operand is where it is, and the smallest edit that moves it
"""
