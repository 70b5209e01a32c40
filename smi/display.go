package smi

import "context"

// ActiveDisplays returns the indexes of the cards on which the driver has set up a screen.
func (c *Client) ActiveDisplays(ctx context.Context, cards []Card) (indexes []int, err error) {
	cells, err := c.queryCells(ctx, "--query-gpu=pci.bus_id", []string{"display_active"}, cards)
	for _, cell := range cells {
		if cell.text == "Enabled" {
			indexes = append(indexes, cell.gpu)
		}
	}
	return indexes, err
}
