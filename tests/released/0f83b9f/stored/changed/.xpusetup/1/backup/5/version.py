__version__ = '2.10.0+xpu'
cuda = None
xpu = '20250301'
