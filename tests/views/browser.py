"""A real Chromium, which can resolve no name and so reaches nothing."""

from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from toolbox import clean_env, tool

FLAGS = (
    "--headless",
    # Chromium's own sandbox refuses root, which is who runs in a container.
    "--no-sandbox",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-component-update",
    "--no-proxy-server",
)


class Browser(webdriver.Chrome):
    def __init__(self, home, reaches_loopback=False):
        options = webdriver.ChromeOptions()
        options.binary_location = str(tool("chromium"))
        rules = "MAP * ~NOTFOUND"
        if reaches_loopback:
            # `shop.example` stands for another site that has pointed its name at this machine.
            rules = f"MAP shop.example 127.0.0.1, {rules}, EXCLUDE 127.0.0.1"
        for flag in (*FLAGS, f"--host-resolver-rules={rules}", f"--user-data-dir={home / 'profile'}"):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
        # With the driver's path given, Selenium looks for none to download.
        super().__init__(options, webdriver.ChromeService(str(tool("chromedriver")), env=clean_env(home)))

    def visit(self, path, width=1280, scheme="light"):
        screen = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        self.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        preference = {"name": "prefers-color-scheme", "value": scheme}
        self.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": [preference]})
        # Reading a log empties it.
        self.get_log("browser")
        self.get_log("performance")
        self.get(path if isinstance(path, str) else path.as_uri())

    def all(self, selector):
        return self.find_elements("css selector", selector)

    def overflow(self):
        return self.execute_script(
            "const it = document.documentElement; return it.scrollWidth - it.clientWidth"
        )

    def tab(self):
        return self._press(Keys.TAB)

    def enter(self):
        return self._press(Keys.ENTER)

    def _press(self, key):
        """Returns what then has the focus."""
        ActionChains(self).send_keys(key).perform()
        return self.switch_to.active_element
