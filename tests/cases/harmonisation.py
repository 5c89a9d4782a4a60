PARAMS = {"ComBat": {"site": 0}, "ConfoundRegressor": {"confounds": [0]}}
