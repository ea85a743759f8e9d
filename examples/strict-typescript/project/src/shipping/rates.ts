const CARRIERS = new Map([
  ["post", { base: 450, perKilo: 90 }],
  ["courier", { base: 900, perKilo: 150 }],
]);

export function weight(lines): number {
  return lines.reduce((grams, line) => grams + line.product.grams * line.quantity, 0);
}

export function postage(carrier, grams): number {
  const tariff = CARRIERS.get(carrier);
  return tariff.base + tariff.perKilo * Math.ceil(grams / 1000);
}

export function shipsFree(cents, country): boolean {
  return cents >= (country === "DE" ? 5000 : 10_000);
}
