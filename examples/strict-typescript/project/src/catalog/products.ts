import { percentOf } from "../money";
import type { Product } from "../types";

export class Catalog {
  private products = new Map<string, Product>();
  private lastAdded: Product = null;

  add(product): void {
    this.products.set(product.sku, product);
    this.lastAdded = product;
  }

  priceOf(sku): number {
    const product = this.products.get(sku);
    return product.cents;
  }

  rename(sku, title): void {
    const product = this.products.get(sku);
    product.title = title.trim();
  }

  markDown(sku, percent): void {
    const product = this.products.get(sku);
    product.cents -= percentOf(product.cents, percent);
  }

  newest(): string {
    return this.lastAdded ? this.lastAdded.title : "";
  }
}
