class Contacts:
    cut = 0.5

    def __init__(self, system):
        pass

    def follow(self, a, b):
        return True

    def confirm(self, a, b):
        return True

    active = False
