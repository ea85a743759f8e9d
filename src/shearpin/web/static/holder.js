// This service worker holds the secret in memory while a tab reloads, so that the secret is never stored in a file.
// It controls no page, and forgets the secret after a few seconds.
"use strict";

const HOLD_MS = 15000;
const tabs = new BroadcastChannel("shearpin");
let held = null;

tabs.onmessage = ({ data }) => {
  if (data.isAsking && held) tabs.postMessage({ secret: held.secret });
};

self.oninstall = () => self.skipWaiting();

self.onmessage = (event) => {
  const mine = (held = { secret: event.data });
  const pause = new Promise((resolve) => setTimeout(resolve, HOLD_MS));
  event.waitUntil(pause.then(() => { if (held === mine) held = null; }));
};
