// Reloads the page once its stored runs have changed. The address's fragment keeps the reader's
// place. In a block, since it shares one module with the report's scripts.
{
  const POLL_MS = 400;
  const { stamp, status, chosen } = document.getElementById("view-bar").dataset;
  const show = (id, isShown) => document.getElementById(id).toggleAttribute("hidden", !isShown);

  async function poll() {
    if (!document.hidden) {
      const now = await fetch(status + location.search)
        .then((response) => response.json())
        .catch(() => null);
      if (now && now.stamp !== stamp) return location.reload();
      show("view-stopped", !now);
      show("view-state", now);
      if (chosen) show("view-newer", now?.latest > chosen);
    }
    setTimeout(poll, POLL_MS);
  }

  for (const link of document.querySelectorAll("[data-keeps-place]")) {
    link.addEventListener("click", () => (link.hash = location.hash));
  }
  poll();
}
