// The server renders and escapes all markup. This script keeps it current, and sends what a person asks for.
// It sets any other text with `textContent`, so that an agent's words stay text.
"use strict";
(() => {
  const RETRY_MS = 1500;
  const ASKS_FOR_SECRET = 10;
  const ROW = ":is(ins, del, p)[data-file]";
  const byId = (id) => document.getElementById(id);
  const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
  const view = byId("view");

  function make(tag, properties, ...children) {
    const element = Object.assign(document.createElement(tag), properties);
    element.append(...children);
    return element;
  }

  // The secret. It is only ever in memory, so a new or reloaded tab asks the other tabs for it, and
  // also the holder, which is the service worker in holder.js.

  let secret = document.body.dataset.secret;
  delete document.body.dataset.secret;
  const tabs = new BroadcastChannel("shearpin");
  tabs.onmessage = ({ data }) => {
    if (data.isAsking && secret) tabs.postMessage({ secret });
    if (data.secret && !secret) adoptSecret(data.secret);
  };

  async function adoptSecret(offered) {
    // Another tab may still have the secret of an earlier server.
    const reply = await fetch("/api/overview", { headers: { Authorization: `Bearer ${offered}` } });
    if (!reply.ok || secret) return;
    secret = offered;
    start();
  }

  async function askForSecret() {
    for (let count = 0; count < ASKS_FOR_SECRET && !secret; count++) {
      tabs.postMessage({ isAsking: true });
      await sleep(150);
    }
    if (!secret) lock();
  }

  async function registerHolder() {
    const holder = await navigator.serviceWorker?.register("/holder/worker.js");
    for (const name of ["beforeunload", "pagehide"]) {
      addEventListener(name, () => secret && holder?.active?.postMessage(secret));
    }
  }

  function lock() {
    secret = "";
    watching.abort();
    view.replaceChildren();
    byId("locked").hidden = false;
    byId("new-address").hidden = true;
    showConnection("");
  }

  async function call(path, { body, signal } = {}) {
    const headers = { Authorization: `Bearer ${secret}` };
    const reply = await fetch(`/api/${path}`, { method: body ? "POST" : "GET", body: JSON.stringify(body), headers, signal });
    if (reply.status === 401) lock();
    const fallback = { message: `The server answered ${reply.status} ${reply.statusText}.` };
    const isJson = reply.headers.get("Content-Type")?.includes("json");
    return { ok: reply.ok, ...(isJson ? await reply.json() : fallback) };
  }

  // Following a view

  let watching = new AbortController();
  let shownPlace = null;
  let presentMarkup = "";
  const getName = () => new URLSearchParams(location.search).get("run") || "";
  const getPath = (rest) => `${encodeURIComponent(getName())}/${rest}`;

  function watchView(seen = "") {
    watching.abort();
    watching = new AbortController();
    // A hidden tab does not wait on the server, because a browser allows only a few connections to it.
    if (!secret || (document.hidden && view.childElementCount)) return;
    if (!getName()) {
      const limit = new URLSearchParams(location.search).get("limit") || "";
      watch(`overview?limit=${encodeURIComponent(limit)}&`, showView, seen);
      return;
    }
    watch(getPath("report?"), showView);
    if (!/^(loop|guard)-/.test(getName())) watch(getPath("present?"), showPresent);
  }

  async function watch(path, show, seen = "") {
    const { signal } = watching;
    while (!signal.aborted) {
      const reply = await call(`${path}seen=${seen}`, { signal }).catch(() => null);
      if (signal.aborted) return;
      showConnection(reply ? "live" : "lost");
      if (reply?.version) {
        seen = reply.version;
        show(reply.html);
      } else if (!reply?.ok) {
        if (reply && show === showView) view.replaceChildren(make("p", { className: "notice", textContent: reply.message }));
        seen = "";
        await sleep(RETRY_MS);
      }
    }
  }

  function showConnection(state) {
    const words = { live: "Live", lost: "No server. Runs go on, and shearpin stop still works." }[state] || "";
    const line = byId("connection");
    if (line.textContent !== words) Object.assign(line, { className: state, textContent: words });
  }

  function showView(markup) {
    const hadFocus = view.contains(document.activeElement);
    update(view, markup);
    if (hadFocus && !view.contains(document.activeElement)) view.focus({ preventScroll: true });
    showPresent(presentMarkup);
    for (const box of view.querySelectorAll("textarea")) {
      const text = getDraft().texts[box.id] || "";
      if (box.value !== text) box.value = text;
    }
    showTitle();
    loadDiffs();
    decorateDiffs();
  }

  function showTitle() {
    const heading = view.querySelector("h1")?.textContent;
    document.title = view.querySelector("[data-title]")?.dataset.title || `${heading} · ${getName()} · Shearpin`;
  }

  function showPresent(markup) {
    presentMarkup = markup;
    if (byId("present")) update(byId("present"), markup);
  }

  function navigate() {
    if (location.search === shownPlace) return;
    const isSameView = new URLSearchParams(shownPlace).get("run") === new URLSearchParams(location.search).get("run");
    shownPlace = location.search;
    if (!isSameView) {
      presentMarkup = "";
      view.replaceChildren();
      byId("outcome").hidden = true;
      view.focus({ preventScroll: true });
    }
    watchView();
  }

  // Updating in place, so that the focus, the scroll position, typed text and whatever is unfolded all stay

  // The browser or this script sets these attributes, so an update leaves them alone.
  const OWN_ATTRIBUTES = new Set(["open", "tabindex", "data-loaded"]);
  // An "added" node was made by this script, and is not in the server's markup. An update keeps it.
  const isAdded = (node) => node.dataset?.added !== undefined;

  function update(element, markup) {
    updateChildren(element, make("template", { innerHTML: markup }).content);
  }

  function identify(node) {
    if (node.nodeName !== "DETAILS") return `${node.nodeName}#${node.id || ""}`;
    return `DETAILS#${node.id || node.querySelector(":scope > [id]")?.id || node.querySelector("summary .path")?.textContent}`;
  }

  function updateChildren(parent, fresh) {
    const candidates = new Map();
    const old = [...parent.childNodes].filter((node) => !isAdded(node));
    for (const node of old.toReversed()) {
      const key = identify(node);
      if (!candidates.has(key)) candidates.set(key, []);
      candidates.get(key).push(node);
    }
    // Text is never reused, because an element would have to move past it, and would then lose the focus.
    const pairs = [...fresh.childNodes].map((node) => [node, node.nodeType === Node.ELEMENT_NODE && candidates.get(identify(node))?.pop()]);
    const kept = new Set(pairs.map(([, match]) => match));
    for (const node of old) if (!kept.has(node)) node.remove();
    let next = parent.firstChild;
    for (const [node, match] of pairs) {
      while (next && isAdded(next)) next = next.nextSibling;
      if (match && match === next) next = next.nextSibling;
      else parent.insertBefore(match || node, next);
      if (match && !match.isEqualNode(node)) updateElement(match, node);
    }
  }

  function updateElement(element, fresh) {
    for (const name of element.getAttributeNames()) {
      if (!fresh.hasAttribute(name) && !OWN_ATTRIBUTES.has(name)) element.removeAttribute(name);
    }
    for (const { name, value } of fresh.attributes) {
      if (!OWN_ATTRIBUTES.has(name) && element.getAttribute(name) !== value) element.setAttribute(name, value);
    }
    // This script fills some elements itself.
    if (!fresh.hasAttribute("data-filled")) updateChildren(element, fresh);
  }

  // Diffs

  function loadDiffs() {
    for (const inside of view.querySelectorAll("details[open] > [id^='turn-']")) {
      if (inside.querySelector("[data-diff]")) continue;
      const holder = inside.appendChild(make("div", { className: "turn-diff" }));
      Object.assign(holder.dataset, { added: "", diff: inside.id });
    }
    view.querySelectorAll("[data-diff]:not([data-loaded])").forEach(loadDiff);
  }

  async function loadDiff(holder) {
    holder.dataset.loaded = "";
    const reply = await call(getPath(`diffs/${holder.dataset.diff}`)).catch(() => ({ message: "No server." }));
    if (reply.ok) {
      holder.innerHTML = reply.html;
      decorateDiffs();
    } else {
      // A turn that is still under way is asked for again at the next change.
      holder.replaceChildren(make("p", { className: "quiet", textContent: reply.message }));
      delete holder.dataset.loaded;
    }
  }

  // Comments on lines. They are kept here, with any typed text, until they have been sent.

  const drafts = new Map();
  let editedComment = null;

  function getDraft() {
    if (!drafts.has(getName())) drafts.set(getName(), { texts: {}, comments: [] });
    return drafts.get(getName());
  }

  const hasUnsentWords = (draft) => draft.comments.length > 0 || Object.values(draft.texts).some((text) => text.trim());

  function describeRow(row) {
    const turn = row.closest("[data-diff]")?.dataset.diff.split("-")[1];
    const place = { path: row.dataset.file, line: Number(row.dataset.n), is_removed: row.nodeName === "DEL" };
    return { ...place, turn: turn ? Number(turn) : null, code: row.textContent };
  }

  function findComment(place) {
    const keys = ["path", "line", "is_removed", "turn", "code"];
    return getDraft().comments.find((comment) => keys.every((key) => comment[key] === place[key]));
  }

  function decorateDiffs() {
    const list = byId("comments"), { comments } = getDraft();
    view.classList.toggle("commentable", Boolean(list));
    view.querySelectorAll(".comment").forEach((element) => element.remove());
    if (!list) return;
    for (const block of view.querySelectorAll(".code")) {
      Object.assign(block, { tabIndex: 0, role: "group", ariaLabel: "Diff. The arrow keys choose a line, and Enter comments on it." });
    }
    list.replaceChildren(...comments.map(listComment));
    for (const comment of comments) {
      for (const row of view.querySelectorAll(`${ROW}[data-n="${comment.line}"]`)) {
        if (findComment(describeRow(row)) === comment) row.after(showComment(comment));
      }
    }
  }

  function listComment(comment) {
    const place = `${comment.path}:${comment.line}`;
    const remove = make("button", { type: "button", textContent: "Remove", ariaLabel: `Remove the comment on ${place}` });
    remove.onclick = () => { saveComment(comment, ""); byId("message").focus(); };
    return make("li", {}, make("span", { className: "words" }, make("code", { textContent: place }), ` ${comment.text}`), remove);
  }

  function showComment(comment) {
    const link = make("a", { href: "#actions", textContent: "Not sent yet" });
    const element = make("aside", { className: "comment" }, make("span", { textContent: comment.text }), link);
    element.dataset.added = "";
    return element;
  }

  function editComment(row) {
    const place = describeRow(row);
    editedComment = findComment(place) || { ...place, text: "" };
    byId("comment-place").textContent = `${place.path}:${place.line}`;
    byId("comment-code").textContent = place.code.trim().slice(0, 400);
    byId("comment-text").value = editedComment.text;
    byId("comment-dialog").showModal();
  }

  function saveComment(comment, text) {
    const draft = getDraft();
    comment.text = text.trim();
    draft.comments = [...new Set([...draft.comments, comment])].filter((each) => each.text);
    decorateDiffs();
  }

  function chooseRow(row) {
    view.querySelector(".chosen")?.classList.remove("chosen");
    row.classList.add("chosen");
    row.scrollIntoView({ block: "nearest" });
  }

  function pressInDiff(event) {
    const rows = [...event.target.querySelectorAll(ROW)];
    const index = rows.findIndex((row) => row.classList.contains("chosen"));
    const row = { ArrowDown: rows[index + 1], ArrowUp: rows[index - 1], Enter: rows[Math.max(index, 0)] }[event.key];
    if (!row) return;
    event.preventDefault();
    chooseRow(row);
    if (event.key === "Enter") editComment(row);
  }

  // Actions

  // After these actions, no more text can be sent to the run's agent.
  const CLOSING_ACTIONS = new Set(["accept", "reject"]);
  let isActing = false;

  async function act(form) {
    if (isActing) return;
    const { action, shown, commit, turn, attempt } = form.dataset;
    const draft = getDraft(), box = form.querySelector("textarea");
    if (CLOSING_ACTIONS.has(action) && hasUnsentWords(draft) && draft.warnedOf !== action) {
      draft.warnedOf = action;
      showOutcome(`You have written words that the agent has not been sent. Send them, or press again to ${action} without them.`, "red");
      return;
    }
    const comments = form.querySelector("#comments") ? draft.comments : [];
    const body = { action, shown, commit, turn: Number(turn || 0), attempt: Number(attempt || 0), text: box?.value, comments };
    isActing = true;
    showOutcome("Working…", "dim");
    const lost = { message: "The server did not answer. shearpin status shows how the run stands." };
    const reply = await call(getPath("actions"), { body }).catch(() => lost);
    isActing = false;
    showOutcome(reply.message, reply.ok ? "green" : "red");
    if (reply.ok && CLOSING_ACTIONS.has(action)) Object.assign(draft, { texts: {}, comments: [] });
    if (!reply.ok || !box) return;
    draft.comments = draft.comments.filter((comment) => !comments.includes(comment));
    if (draft.texts[box.id] === body.text) delete draft.texts[box.id];
    if (byId(box.id)) byId(box.id).value = getDraft().texts[box.id] || "";
    decorateDiffs();
  }

  function showOutcome(message, tone) {
    Object.assign(byId("outcome"), { hidden: false, className: tone });
    byId("outcome").firstChild.textContent = message;
  }

  async function showNewAddress() {
    const { key } = await call("keys", { body: {} });
    byId("address").value = `${location.origin}/?key=${key}`;
    byId("address-dialog").showModal();
    byId("address").select();
  }

  // Events

  addEventListener("click", (event) => {
    const { target } = event;
    const link = target.closest("a[data-view]"), row = target.closest(`.commentable ${ROW}`);
    if (link && secret && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
      event.preventDefault();
      history.pushState(null, "", link.href);
      navigate();
    } else if (row && getSelection().isCollapsed && !target.closest("a, summary, label")) {
      chooseRow(row);
      editComment(row);
    }
    if (target.closest("[data-close]")) target.closest("dialog").close();
    if (target.closest("#outcome button")) byId("outcome").hidden = true;
    if (target.closest("#new-address")) showNewAddress();
  });

  addEventListener("submit", (event) => {
    event.preventDefault();
    if (!event.target.closest("#comment-dialog")) return act(event.target);
    byId("comment-dialog").close();
    saveComment(editedComment, byId("comment-text").value);
  });

  addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.target.closest("textarea")?.form.requestSubmit();
    else if (event.target.matches(".commentable .code")) pressInDiff(event);
  });

  view.addEventListener("input", ({ target }) => {
    if (target.matches("textarea")) getDraft().texts[target.id] = target.value;
  });
  view.addEventListener("toggle", loadDiffs, true);
  addEventListener("popstate", navigate);
  document.addEventListener("visibilitychange", () => watchView());
  addEventListener("beforeunload", (event) => {
    if ([...drafts.values()].some(hasUnsentWords)) event.preventDefault();
  });

  function start(seen) {
    byId("locked").hidden = true;
    byId("new-address").hidden = false;
    shownPlace = location.search;
    showConnection("live");
    watchView(seen);
    // Without a holder, as in some private windows, a reload needs another tab or a new address.
    registerHolder().catch(() => {});
  }

  if (secret) {
    history.replaceState(null, "", "/");
    showTitle();
    start(document.body.dataset.version);
  } else {
    askForSecret();
  }
})();
