// Starts Chromium or Firefox, as they are installed, with their background networking off.

import puppeteer from "puppeteer-core";

const PATIENCE = 180_000; // milliseconds; a busy machine is slow

export function launch(executablePath) {
  const common = { executablePath, timeout: PATIENCE, protocolTimeout: PATIENCE };
  if (/firefox/i.test(executablePath)) {
    const extraPrefsFirefox = {
      "network.captive-portal-service.enabled": false,
      "network.connectivity-service.enabled": false,
      "network.dns.disabled": true,
    };
    return puppeteer.launch({ ...common, browser: "firefox", extraPrefsFirefox });
  }
  const args = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--host-resolver-rules=MAP * ~NOTFOUND",
  ];
  // As root, Chromium does not start with its sandbox.
  if (process.getuid() === 0) args.push("--no-sandbox");
  return puppeteer.launch({ ...common, args });
}
