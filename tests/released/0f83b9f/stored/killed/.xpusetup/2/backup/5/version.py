__version__ = '2.11.0+xpu'
cuda = None
xpu = '20250301'
