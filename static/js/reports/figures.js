// Shows new HTML of a report. Figures that stay are kept, so that their videos play on.

export function showReport(article, fresh) {
  const kept = [...article.querySelectorAll("figure[data-key]:not(:has(.absent))")];
  const blocks = [...fresh.children].map((block) => {
    const at = kept.findIndex(({ dataset }) => dataset.key === block.dataset.key);
    return at < 0 ? block : kept.splice(at, 1)[0];
  });
  article.replaceChildren(...blocks);
}
