export interface Address {
  street: string;
  city: string;
  country: string;
  postcode?: string;
}

export interface Customer {
  customerId: string;
  name: string;
  email: string | null;
  address?: Address;
  vatNumber?: string;
  points: number;
}

export interface Product {
  sku: string;
  title: string;
  cents: number;
  grams: number;
  tags?: string[];
}

export interface Line {
  product: Product;
  quantity: number;
}

export interface Coupon {
  code: string;
  percent: number;
  expires: Date | null;
}

export type Status = "open" | "paid" | "shipped" | "cancelled";

export interface Order {
  orderId: string;
  customer: Customer;
  lines: Line[];
  status: Status;
  placed: Date;
  coupon?: Coupon;
  parcel?: Parcel;
}

export interface Parcel {
  carrier: string;
  tracking: string | null;
  sent?: Date;
}

export interface Payment {
  orderId: string;
  cents: number;
  currency: string;
  reference?: string;
}

export interface Invoice {
  serial: number;
  order: Order;
  due: Date;
  payments: Payment[];
}

export interface Page {
  offset: number;
  limit: number;
  query: string;
}

export interface Gateway {
  charge(payment: Payment): Promise<string>;
  refund(reference: string, cents: number): Promise<void>;
}

export interface Period {
  today: Date;
  days: number;
}
