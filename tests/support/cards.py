import torch


def pretend_cards(monkeypatch, capabilities, driver_works=True):
    """Torch describes cards of these compute capabilities, though nothing can run on them."""
    answers = {
        "device_count": lambda: len(capabilities),
        "is_available": lambda: driver_works,
        "get_arch_list": lambda: ["sm_75", "sm_90", "sm_120", "compute_120"],
        "get_device_capability": lambda card: capabilities[torch.device(card).index],
        "get_device_name": lambda card: "Test card",
    }
    for name, answer in answers.items():
        monkeypatch.setattr(torch.cuda, name, answer)
    monkeypatch.setattr(
        torch.accelerator, "current_accelerator", lambda check_available=False: None
    )
