PARAMS = {
    "PopulationGCNClassifier": {"n_networks": 2, "max_epochs": 10, "learning_rate": 0.05},
    "MultiBranchGCNClassifier": {"n_networks": 2, "max_epochs": 6, "learning_rate": 0.03},
    "StackedAutoencoder": {"n_components": 3, "max_epochs": 1, "pretrain_epochs": 0},
    "AutoencoderClassifier": {"n_components": 16, "max_epochs": 3, "learning_rate": 0.02},
}
