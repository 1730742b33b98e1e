// Sorting and filtering. The page is whole without this, and prints every row whatever the filter.
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const nameOf = (item) => item.querySelector("th, h3 span").textContent.toLowerCase();

for (const table of all("table.sortable")) {
  const body = table.tBodies[0], rows = [...body.rows], heads = all("thead th", table);
  heads.forEach((head, column) => {
    const numeric = head.classList.contains("number"), button = document.createElement("button");
    const key = (row) => {
      const text = (row.cells[column].querySelector("a") || row.cells[column]).textContent;
      return numeric ? parseFloat(text.replace(/^[≤≥]/, "")) : text;
    };
    button.append(...head.childNodes);
    head.append(button);
    // Up, down, and back to the problem's own order. A cell without a number stays last.
    button.onclick = () => {
      const sign = { ascending: -1, descending: 0 }[head.getAttribute("aria-sort")] ?? 1;
      heads.forEach((other) => other.removeAttribute("aria-sort"));
      if (sign) head.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      const order = (a, b) => numeric
        ? isNaN(a) - isNaN(b) || sign * (a - b) || 0
        : sign * a.localeCompare(b, "en", { numeric: true });
      body.append(...(sign ? [...rows].sort((a, b) => order(key(a), key(b))) : rows));
    };
  });
}

const filter = document.getElementById("filter");
if (filter) {
  const input = filter.querySelector("input"), buttons = all("button", filter);
  const isOn = (button) => button.getAttribute("aria-pressed") === "true";
  const apply = () => {
    const text = input.value.trim().toLowerCase(), kinds = buttons.filter(isOn).map((b) => b.value);
    for (const item of all("[data-outcome]")) {
      const wanted = !kinds.length || kinds.includes(item.dataset.outcome);
      item.classList.toggle("filtered", !(wanted && nameOf(item).includes(text)));
    }
    const rows = all("tr[data-outcome]").length, left = rows - all("tr.filtered").length;
    filter.querySelector("output").value = left < rows ? `${left} of ${rows} rows` : "";
  };
  input.oninput = apply;
  for (const button of buttons) {
    button.onclick = () => {
      button.setAttribute("aria-pressed", !isOn(button));
      apply();
    };
  }
  // A link must reach its card, also past the filter.
  addEventListener("click", (event) => {
    const link = event.target.closest("a");
    if (link) document.getElementById(link.hash.slice(1)).classList.remove("filtered");
  });
  filter.hidden = false;
}
