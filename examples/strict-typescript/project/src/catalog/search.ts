import type { Product } from "../types";

export function matches(product, query): boolean {
  return product.title.toLowerCase().includes(query.toLowerCase());
}

export function search(products: Product[], page): Product[] {
  const found = products.filter((product) => matches(product, page.query));
  return found.slice(page.offset, page.offset + page.limit);
}

export function mainTag(product: Product): string {
  return product.tags[0];
}

export function pageCount(products: Product[], limit): number {
  return Math.ceil(products.length / limit);
}

export function slug(title): string {
  return title.toLowerCase().replace(/[^a-z0-9]+/g, "-");
}

export function cheaperThan(products: Product[], cents): Product[] {
  return products.filter((product) => product.cents < cents);
}
