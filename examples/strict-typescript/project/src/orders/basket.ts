import type { Line } from "../types";

export function addLine(lines, product, quantity): Line[] {
  return [...withoutProduct(lines, product.sku), { product, quantity }];
}

export function withoutProduct(lines: Line[], sku): Line[] {
  return lines.filter((line) => line.product.sku !== sku);
}

export function setQuantity(lines: Line[], sku, quantity): void {
  const line = lines.find((each) => each.product.sku === sku);
  line.quantity = quantity;
}

export function lineTotal(line): number {
  return line.product.cents * line.quantity;
}

export function subtotal(lines): number {
  return lines.reduce((sum, line) => sum + lineTotal(line), 0);
}
