-- The tables and columns that the manual's settings name, around a healthy table of orders.
CREATE OR REPLACE TABLE orders AS
SELECT *, order_id AS id, 1 AS line, 'web' AS channel, 'ABC-' || order_id AS sku, amount * 0.6 AS cost, amount * 0.2 AS tax,
    customer_id % 7 AS store_no, customer_id % 9 AS zip, 'town ' || zip AS city, created_at + INTERVAL 1 DAY AS shipped_at,
    created_at AS loaded_at, customer_id || '@example.com' AS email, 'a' AS note, 'b' AS comment, 'c' AS debug,
    'd' AS staff_notes, created_at::DATE + 30 AS due_on
FROM orders;
CREATE TABLE customers AS SELECT range AS id FROM range(500);
CREATE TABLE lines AS SELECT order_id FROM orders;
CREATE TABLE payments AS SELECT order_id, created_at FROM orders;
CREATE SCHEMA mart;
CREATE TABLE mart.revenue AS SELECT created_at::DATE AS day, sum(amount) AS total FROM orders GROUP BY ALL;
