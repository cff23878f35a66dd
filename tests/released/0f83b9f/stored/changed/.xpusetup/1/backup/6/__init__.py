version = '0.25.0+xpu'
