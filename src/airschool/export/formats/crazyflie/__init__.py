"""An out-of-tree controller app for the Crazyflie's own firmware."""
