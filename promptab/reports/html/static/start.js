// Draws the page from its address, now and whenever the address changes.

const PAIR = ["before", "after"];
const LISTED = [...PAIR, ...FILTERS, ...PICKS, "field"];

if (pairs.length) part(PAIR, drawPair);
if (fields.length) part([...PAIR, "field", "variant"], drawConfusion);
part(LISTED, drawCases);
part([...LISTED, "case", "every"], drawCase);

// A plain link to a section would replace the view in the address.
for (const link of document.querySelectorAll("nav.sections a")) {
  link.onclick = (event) => {
    event.preventDefault();
    const section = byId(link.hash.slice(1));
    section.scrollIntoView();
    Object.assign(section, { tabIndex: -1 }).focus({ preventScroll: true });
  };
}

addEventListener("popstate", drawPage);
drawPage();
if (!byId("clear").hidden && !view.case) byId("cases").scrollIntoView();
