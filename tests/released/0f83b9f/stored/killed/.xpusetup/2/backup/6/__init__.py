version = '0.26.0+xpu'
