export function installReview() {
  return {};
}
